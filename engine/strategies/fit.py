"""First fit over listed conflicts."""

from typing import NamedTuple

import numpy as np

from engine.problem import UNSET, Ints
from engine.strategies.conflicts import Conflicts
from engine.strategies.jit import kernel
from engine.strategies.layout import Shapes


class Barred(NamedTuple):
    """Room for the open ranges of offsets that one shape may not take."""

    low: Ints
    high: Ints


def room_for(conflicts: Conflicts) -> Barred:
    most = np.diff(conflicts.entries_from).max(initial=0)
    return Barred(np.empty(most, dtype=np.int64), np.empty(most, dtype=np.int64))


def fit_listed(shapes: Shapes, conflicts: Conflicts, barred: Barred, order: Ints, least: Ints, placement: Ints) -> None:
    """Put each shape of `order` at the lowest free offset from `least` up. Unplaced shapes are UNSET."""
    for shape in order:
        placement[shape] = _lowest_free(shapes, conflicts, barred, placement, shape, least[shape])


@kernel
def _lowest_free(shapes: Shapes, conflicts: Conflicts, barred: Barred, placement: Ints, shape: int, least: int) -> int:
    if shapes.pin[shape] != UNSET:
        return shapes.pin[shape]
    count = 0
    for entry in range(conflicts.entries_from[shape], conflicts.entries_from[shape + 1]):
        other = placement[conflicts.other[entry]]
        barred.low[count] = other + conflicts.low[entry]
        barred.high[count] = other + conflicts.high[entry]
        count += other != UNSET
    _sort(barred, count)
    offset, alignment = least, shapes.alignment[shape]
    for index in range(count):
        if barred.low[index] >= offset:
            break
        if barred.high[index] > offset:
            offset = barred.high[index]
            if alignment > 1:
                offset += -offset % alignment
    return offset


@kernel
def _sort(barred: Barred, count: int) -> None:
    """Shell sort by `low`; most lists are short enough for its last pass alone."""
    stride = 1
    while stride * 24 < count:
        stride = 3 * stride + 1
    while stride:
        for index in range(stride, count):
            low, high = barred.low[index], barred.high[index]
            hole = index
            while hole >= stride and barred.low[hole - stride] > low:
                barred.low[hole], barred.high[hole] = barred.low[hole - stride], barred.high[hole - stride]
                hole -= stride
            barred.low[hole], barred.high[hole] = low, high
        stride //= 3
