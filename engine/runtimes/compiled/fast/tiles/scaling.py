"""From a sum to an element of the output, in the fewest steps that are proved to give the reference's result.

The reference multiplies, rounds, shifts and rounds again. That maps sums to outputs by a rising staircase. Where a
straight line, rounded once, has the same steps for all sums that a channel can reach, it stands in.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from engine.base.arrays import Ints

_MOST_LINE_SHIFT = 16  # that Helium can narrow by
_MOST_LINE_OFFSET = 32_000  # it is added in 16 bits
_GONE = 32  # a shift that rounds every value to 0


class Form(Enum):
    """What a layer's scaling is proved to need, from the least to the most."""

    LINE = auto()
    RIGHT_SHIFT = auto()  # the reference's two roundings, where every channel shifts to the right
    ANY_SHIFT = auto()  # the same with any shift, where nothing overflows
    GENERAL = auto()


class Line(NamedTuple):
    """`(sum + start) * slope / 2 ** (32 + shift) + offset`, rounded half up. `start` has the bias in it."""

    start: Ints
    slope: Ints
    offset: Ints
    shift: int  # for all channels

    @property
    def addend(self) -> Ints:
        """The offset and the half that rounds, as they are added before the shift."""
        return np.asarray((2 * self.offset + 1) << (self.shift - 1))


class Scaling(NamedTuple):
    """As the reference has it: `rescale(sum + bias, multiplier, shift) + zero`, within the limits."""

    bias: Ints
    multiplier: Ints
    shift: Ints
    zero: int
    lowest: int
    highest: int
    least_sum: Ints  # that any input can give
    greatest_sum: Ints
    form: Form = Form.GENERAL
    line: Line | None = None

    @property
    def is_limited(self) -> bool:
        """To less than the range of int8."""
        return (self.lowest, self.highest) != (-128, 127)

    @property
    def has_negatives(self) -> bool:
        """Whether results below the zero point get through. Only they round their halves down."""
        return self.lowest < self.zero

    @property
    def may_wrap(self) -> bool:
        """Whether the reference can overflow, before or after it multiplies."""
        most = np.maximum(abs(self.least_sum + self.bias), abs(self.greatest_sum + self.bias))
        return bool((most >= (2**31 - 256) >> np.maximum(self.shift, 0)).any())


def simplified(scaling: Scaling, *, tries_line: bool) -> Scaling:
    """In the simplest form that gives the same int8 results."""
    # A shift that leaves nothing does what a multiplier of zero does, and needs no case of its own in the loops.
    is_zero = scaling.multiplier == 0
    multiplier, shift = np.where(is_zero, 2**30, scaling.multiplier), np.where(is_zero, -_GONE, scaling.shift)
    tidy = scaling._replace(multiplier=multiplier, shift=shift)
    if shift.max() >= 0:
        return scaling if tidy.may_wrap else tidy._replace(form=Form.ANY_SHIFT)
    line = _fitted_line(tidy) if tries_line else None
    return tidy._replace(form=Form.LINE if line else Form.RIGHT_SHIFT, line=line)


def _fitted_line(scaling: Scaling) -> Line | None:
    """One with the same shift for all channels, if there is one."""
    shift = min(-int(scaling.shift.max()) - 1, _MOST_LINE_SHIFT)
    if shift < 1 or scaling.has_negatives or scaling.may_wrap or scaling.lowest == scaling.highest:
        return None
    levels = np.arange(scaling.lowest + 1, scaling.highest + 1)
    steps, unit = _steps(scaling, levels), 2 ** (32 + shift)
    least, greatest = scaling.least_sum[:, None], scaling.greatest_sum[:, None]
    edges = levels * unit - unit // 2
    ideal = scaling.multiplier >> (-scaling.shift - 1 - shift)
    slope, low, high = ideal.copy(), np.zeros_like(ideal), np.zeros_like(ideal)
    for change in (1, 0, 2, -1):
        # With `height` = start * slope + offset * unit, the line is right if low <= height < high.
        at = np.flatnonzero(low >= high)
        slope[at] = np.clip(ideal[at] + change, 1, 2**31 - 1)
        own, tried = steps[at], slope[at, None]
        reached = edges - np.maximum(own, least[at]) * tried
        missed = edges - np.minimum(own - 1, greatest[at]) * tried
        low[at] = np.where(own <= greatest[at], reached, -(2**62)).max(axis=1)
        high[at] = np.where(own > least[at], missed, 2**62).min(axis=1)
    if (low >= high).any():
        return None
    solved = [_start_and_offset(*each, unit) for each in zip(slope.tolist(), low.tolist(), high.tolist(), strict=True)]
    start, offset = np.array(solved, np.int64).T
    is_in_range = (start + scaling.greatest_sum < 2**31) & (abs(offset) <= _MOST_LINE_OFFSET) & (start >= 0)
    return Line(start, slope, offset, shift) if is_in_range.all() else None


def _steps(scaling: Scaling, levels: Ints) -> Ints:
    """By channel and level above the zero point, the least sum that reaches it, or else one past the greatest."""
    bits, multiplier = -scaling.shift[:, None], scaling.multiplier[:, None]
    product = np.minimum(((levels - scaling.zero) << bits) - (1 << (bits - 1)), 2**31)  # before the second rounding
    least = -((2**30 - (product << 31)) // multiplier) - scaling.bias[:, None]
    return np.asarray(np.clip(least, scaling.least_sum[:, None], scaling.greatest_sum[:, None] + 1))


def _start_and_offset(slope: int, low: int, high: int, unit: int) -> tuple[int, int]:
    """With `low <= start * slope + offset * unit < high`. The start is negative if there is none."""
    if high - low >= unit:
        return 0, min(max(0, -(-low // unit)), (high - 1) // unit)
    first, last = low % unit, (high - 1) % unit
    start = 0 if first > last else _first_multiple(slope, unit, first, last)
    return start, (high - 1 - start * slope) // unit


def _first_multiple(step: int, modulus: int, first: int, last: int) -> int:
    """The least count with `first <= count * step % modulus <= last`, or -1. It goes as Euclid's algorithm does."""
    if not step:
        return -1 if first else 0
    count = -(-first // step)
    if count * step <= last:
        return count
    wraps = _first_multiple(modulus % step, step, -last % step, -first % step)
    return -1 if wraps < 0 else -(-(first + wraps * modulus) // step)
