"""From a sum to an element of the output, in the fewest steps that are proved to give the reference's result.

The reference multiplies, rounds, shifts and rounds again. That maps sums to outputs by a rising staircase. Where a
straight line, rounded once, has the same steps for all sums that a channel can reach, it stands in.
"""

from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from engine.base.arrays import Ints
from engine.runtimes.compiled.fast.tiles.filters import Filter, Weights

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


class Wide(NamedTuple):
    """The reference's own arithmetic, rearranged for C so that it needs only the upper word of one wide product."""

    way: str  # as kernels/tile_finishing.c names it
    words: Ints  # four for each channel


class Scaling(NamedTuple):
    """As the reference has it: `rescale(sum + bias, multiplier, shift) + zero`, within the limits."""

    dtype: str  # of the output
    sum_dtype: str  # in the reference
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
    wide: Wide | None = None

    def for_channels(self, first: int, count: int) -> "Scaling":
        def cut(value: Any) -> Any:
            if isinstance(value, tuple):
                return type(value)(*map(cut, value))
            return value[first : first + count] if isinstance(value, np.ndarray) else value

        return Scaling(*map(cut, self))

    @property
    def nonzero_factors(self) -> tuple[Ints, Ints]:
        """Multipliers and shifts. A shift that leaves nothing stands for a multiplier of zero."""
        is_zero = self.multiplier == 0
        return np.where(is_zero, 2**30, self.multiplier), np.where(is_zero, -_GONE, self.shift)

    @property
    def is_limited(self) -> bool:
        """To less than the range of its type."""
        limits = np.iinfo(self.dtype)
        return (self.lowest, self.highest) != (limits.min, limits.max)

    @property
    def has_negatives(self) -> bool:
        """Whether results below the zero point get through. Only they round their halves down."""
        return self.lowest < self.zero

    @property
    def may_wrap(self) -> bool:
        """Whether the reference can overflow, before or after it multiplies."""
        most = np.maximum(abs(self.least_sum + self.bias), abs(self.greatest_sum + self.bias))
        return bool((most >= (2**31 - 256) >> np.maximum(self.shift, 0)).any())


def scaling_of(source: Filter, weights: Weights, *, tries_line: bool) -> Scaling | None:
    """With an entry for each channel of each phase that finishes. None if sums of 32 bits may be too narrow.

    The input's zero point goes into the bias, so padding holds that zero point.
    """
    weighting, by_channel = source.weighting, (0, 2, 3, 4) if source.geometry.parts > 1 else (2, 3, 4)
    above = np.maximum(weights, 0).sum(by_channel, np.int64).ravel()
    below = weights.sum(by_channel, np.int64).ravel() - above
    dtype, sum_dtype, limits = weighting.source.dtype, weighting.bias.dtype, np.iinfo(weighting.source.dtype)
    least, greatest = above * limits.min + below * limits.max, above * limits.max + below * limits.min
    is_narrow = max(-least.min(), greatest.max()) < 2**31
    if sum_dtype == "int64" and not is_narrow:
        return None
    assert weighting.bias.values is not None and weighting.factors is not None
    bias = (np.resize(weighting.bias.values, len(above)) - weighting.in_zero * (above + below)).astype(sum_dtype)
    multiplier, shift = np.resize(weighting.factors, (len(above), 2)).astype(np.int64).T
    zero, lowest, highest = (int(weighting.finishing[each]) for each in ("zero", "lowest", "highest"))
    scaling = Scaling(
        dtype, sum_dtype, bias.astype(np.int64), multiplier, shift, zero, lowest, highest, least, greatest
    )
    scaling = scaling._replace(wide=_wide(scaling, is_narrow=is_narrow))
    return _simplified(scaling, tries_line=tries_line and is_narrow) if dtype == "int8" else scaling


def _wide(scaling: Scaling, *, is_narrow: bool) -> Wide | None:
    """One rounding down of another is one rounding down, so both halves can be added before the shift."""
    slope, bits = scaling.multiplier, np.where(scaling.multiplier == 0, 2, -scaling.shift)
    if bits.min() < 1:
        return None
    if scaling.sum_dtype == "int64":  # the reference keeps 16 bits of the multiplier, and rounds once
        spare = np.maximum(17 - bits, 0)
        slope, bits = np.minimum((slope + 2**15) >> 16, 2**15 - 1) << spare, bits + spare - 16
        if (abs(scaling.bias.astype(float)) * slope >= 2.0**61).any():
            return None
        addend = scaling.bias * slope + (1 << (30 + bits))
    elif is_narrow and not (scaling.has_negatives or scaling.may_wrap):
        addend = scaling.bias * slope + (1 << (30 + bits)) + 2**30
    elif bits.min() >= 2:
        return Wide("bent", np.stack([slope, bits - 1, scaling.bias, 1 << (bits - 2)], axis=1))
    else:
        return None
    return Wide("straight", np.stack([slope, bits - 1, addend, addend >> 32], axis=1))


def _simplified(scaling: Scaling, *, tries_line: bool) -> Scaling:
    """In the simplest form that gives the same int8 results."""
    if scaling.nonzero_factors[1].max() >= 0:
        return scaling if scaling.may_wrap else scaling._replace(form=Form.ANY_SHIFT)
    line = _fitted_line(scaling) if tries_line else None
    return scaling._replace(form=Form.LINE if line else Form.RIGHT_SHIFT, line=line)


def _fitted_line(scaling: Scaling) -> Line | None:
    """One with the same shift for all channels, if there is one."""
    multipliers, shifts = scaling.nonzero_factors
    shift = min(-int(shifts.max()) - 1, _MOST_LINE_SHIFT)
    if shift < 1 or scaling.has_negatives or scaling.may_wrap or scaling.lowest == scaling.highest:
        return None
    levels = np.arange(scaling.lowest + 1, scaling.highest + 1)
    steps, unit = _steps(scaling, levels), 2 ** (32 + shift)
    least, greatest = scaling.least_sum[:, None], scaling.greatest_sum[:, None]
    edges = levels * unit - unit // 2
    ideal = multipliers >> (-shifts - 1 - shift)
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
    multiplier, shift = (each[:, None] for each in scaling.nonzero_factors)
    bits = -shift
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
