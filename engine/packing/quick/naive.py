"""No reuse: the baseline with which other plans are compared."""

import numpy as np

from engine.base.arrays import UNSET, Ints
from engine.packing.groups import groups_of
from engine.packing.problem import Problem, SearchLimits, Solution


def naive(problem: Problem, limits: SearchLimits) -> Solution:
    """Every group gets bytes of its own, in the listed order and above all pins."""
    groups = groups_of(problem)
    free = (groups.pin == UNSET) & (groups.extent > 0)
    offsets = np.maximum(groups.pin, 0)
    offsets[free] = _stacked(groups.pinned_top, groups.extent[free], groups.alignment[free])
    return Solution(offsets[problem.group] + problem.shift)


def _stacked(top: int, extents: Ints, alignments: Ints) -> Ints:
    offsets = top + np.cumsum(extents) - extents
    if (offsets % alignments).any():
        for index, (extent, alignment) in enumerate(zip(extents.tolist(), alignments.tolist(), strict=True)):
            top += -top % alignment
            offsets[index] = top
            top += extent
    return offsets
