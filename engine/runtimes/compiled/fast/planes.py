"""Proves that a sum or a difference of two bytes is a plane, rounded down, which takes two multiplications."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from engine.ops.curves import Integers

BYTES = np.arange(-128, 128)
SHIFTS = range(24, 16, -1)  # those that `narrowing_shifts` can make
_NEARBY = np.arange(-6, 7)  # the slopes that are tried, around the true one
_WITNESSES = 48  # pairs on each side of a step, on which slopes are tried before all pairs are


class Plane(NamedTuple):
    """A `struct plane`: `(left * a + right * b + offset) >> shift`. Its slopes have 24 bits, with their sign."""

    left: int
    right: int
    offset: int
    shift: int


def narrowing_shifts(vector: str, shift: int) -> list[str]:
    """Helium, from words to saturated bytes. They round, since GNU as 2.40 encodes vqshrn as vqrshrn anyway."""
    return [f"vqrshrnb.s32 {vector}, {vector}, #16", f"vqrshrnb.s16 {vector}, {vector}, #{shift - 16}"]


def halves_of(shift: int) -> int:
    """What `narrowing_shifts` add, and an offset must take back."""
    return (1 << 15) + (1 << shift - 1)


def plane_through(results: Integers, slopes: tuple[float, float], level: float, to: Mapping[str, Any]) -> Plane | None:
    """One that gives these results for all pairs of bytes, once it is clamped to the limits of `to`.

    The search starts from the real plane, which has these slopes and this level at (0, 0).
    """
    steepness = abs(slopes[0]), abs(slopes[1])
    extent = 2 + max(128 * sum(steepness) + abs(level), 256 * max(steepness))
    shift = next((each for each in SHIFTS if extent * 2**each < 2**31), None)
    if shift is None:
        return None
    a, b, due = np.repeat(BYTES, 256), np.tile(BYTES, 256), results.ravel()
    # The sum must reach `floors` and stay below `ceilings`, except towards a limit.
    floors = np.where(due > to["lowest"], due << shift, -(2**40))
    ceilings = np.where(due < to["highest"], due + 1 << shift, 2**40)
    real = (a * slopes[0] + b * slopes[1]) * 2**shift
    lows, highs = (np.argpartition(room, _WITNESSES)[:_WITNESSES] for room in (real - floors, ceilings - real))
    lefts, rights = (each.reshape(-1, 1) for each in np.meshgrid(*(round(s * 2**shift) + _NEARBY for s in slopes)))
    least = (floors[lows] - lefts * a[lows] - rights * b[lows]).max(axis=1)
    beyond = (ceilings[highs] - lefts * a[highs] - rights * b[highs]).min(axis=1)
    best = (beyond - least).argmax()
    left, right = lefts.item(best), rights.item(best)
    offset = int((floors - left * a - right * b).max())
    sums = left * a + right * b + offset
    is_narrow = abs(sums).max() < 2**31 - 2**shift  # Helium starts half a step lower
    is_exact = (np.clip(sums >> shift, to["lowest"], to["highest"]) == due).all()
    return Plane(left, right, offset, shift) if is_narrow and is_exact else None
