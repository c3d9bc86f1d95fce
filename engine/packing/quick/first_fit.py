"""First fit: take the shapes in some order, and put each at the lowest offset where it fits."""

from collections.abc import Generator
from functools import cached_property

import numpy as np

from engine.base.arrays import UNSET, Ints
from engine.packing.geometry import Geometry
from engine.packing.kernels.common import ints
from engine.packing.kernels.fit import ListedFit, work_to_fit
from engine.packing.kernels.occupancy import Occupancy
from engine.packing.quick.conflicts import MAX_PAIRS, Conflicts, count_pairs, list_conflicts
from engine.packing.scoreboard import WorkDone, Worker

Placing = Generator[WorkDone, None, Ints]  # reports its work as it goes, and returns the placement

MAX_SMALL = 25_000  # pieces and pairs, up to which a pass costs almost nothing
SPARSE = 30  # pairs per piece, up to which a list beats the tree
SHAPES_PER_STEP = 256
MAX_STEPS = 400
RANGES_PER_PIECE = 24
TOTAL_PATIENCE = 1_000_000_000  # looks at taken ranges, shared out among the shapes
LEAST_PATIENCE = 500
WORK_PER_LOOK = 8
WORK_PER_CALL = 40_000


class FirstFit:
    """First fit, over a list of conflicts or a tree, whichever is quicker. On one stream both give the same plan."""

    def __init__(self, geometry: Geometry, patience: int = TOTAL_PATIENCE) -> None:
        self.geometry, self.patience = geometry, patience
        self.pairs = count_pairs(geometry)
        self.size = self.pairs + len(geometry.buffer)
        self.small = self.size <= MAX_SMALL
        self.listable = self.pairs <= MAX_PAIRS
        self.listed = self.listable and (
            self.small or not geometry.exact or self.pairs <= SPARSE * len(geometry.buffer)
        )

    @cached_property
    def conflicts(self) -> Conflicts:
        return list_conflicts(self.geometry)

    def pinned_first(self, order: Ints) -> Ints:
        pinned = self.geometry.shapes.pin[order] != UNSET
        return np.concatenate([order[pinned], order[~pinned]])

    def place(self, order: Ints, least: Ints | None = None, placement: Ints | None = None) -> Placing:
        """No shape goes below its `least`, which is aligned. A given `placement` is filled in step by step."""
        order = self.pinned_first(order)
        least = np.zeros_like(order) if least is None else np.where(least <= self.geometry.headroom, least, 0)
        placement = np.zeros_like(order) if placement is None else placement
        if self.listed:
            yield from self._place_listed(order, least, placement)
        else:
            yield from self._place_unlisted(order, least, placement, RANGES_PER_PIECE * len(self.geometry.buffer))
        return placement

    def _place_listed(self, order: Ints, least: Ints, placement: Ints) -> Worker:
        kernel = ListedFit(self.geometry.shapes, self.conflicts, order, placement)
        for begin, stop in _stretches(len(order)):
            kernel.place(begin, stop, ints(least))
            yield WorkDone(WORK_PER_CALL + (stop - begin) * work_to_fit(len(self.conflicts.other) // len(order)))

    def _place_unlisted(self, order: Ints, least: Ints, placement: Ints, ranges: int) -> Worker:
        kernel = Occupancy(self.geometry, placement, ranges, max(LEAST_PATIENCE, self.patience // len(order)))
        for begin, stop in _stretches(len(order)):
            looks_before = kernel.looks
            if not kernel.place(ints(order[begin:stop]), ints(least)):
                del kernel
                yield from self._place_unlisted(order, least, placement, 4 * ranges)
                return
            yield WorkDone(WORK_PER_LOOK * (kernel.looks - looks_before))


def _stretches(count: int) -> list[tuple[int, int]]:
    """At most a few hundred stretches of the order, each short enough to stop after."""
    length = max(SHAPES_PER_STEP, count // MAX_STEPS)
    return [(begin, min(begin + length, count)) for begin in range(0, count, length)]
