"""First fit: take the shapes in some order, and put each at the lowest offset where it fits."""

from collections.abc import Generator
from functools import cached_property

import numpy as np

from engine.problem import UNSET, Budget, Ints, Problem, Solution
from engine.strategies.conflicts import MAX_PAIRS, Conflicts, count_pairs, list_conflicts
from engine.strategies.fit import fit_listed, room_for
from engine.strategies.groups import group_offsets
from engine.strategies.jit import compiled
from engine.strategies.layout import Layout, lay_out
from engine.strategies.occupancy import OUT_OF_ROOM, empty_occupancy, fit_unlisted
from engine.strategies.race import Record, Step, Worker, follow

Placing = Generator[Step, None, Ints]  # reports its work as it goes, and returns the placement

SHAPES_PER_STEP = 512
RANGES_PER_PIECE = 24
WORK_PER_CONFLICT = 12
WORK_PER_LOOK = 6


class FirstFit:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @cached_property
    def pairs(self) -> int:
        return count_pairs(self.layout)

    @cached_property
    def conflicts(self) -> Conflicts | None:
        return list_conflicts(self.layout) if self.pairs <= MAX_PAIRS else None

    def place(self, order: Ints, least: Ints | None = None) -> Placing:
        """Pinned shapes go first, wherever `order` has them. No shape goes below its `least`, which is aligned."""
        pinned = self.layout.shapes.pin[order] != UNSET
        order = np.concatenate([order[pinned], order[~pinned]])
        least = np.zeros_like(order) if least is None else least
        if self.conflicts is None:
            return self._place_unlisted(order, least, RANGES_PER_PIECE * len(self.layout.buffer))
        return self._place_listed(order, least, self.conflicts)

    def _place_listed(self, order: Ints, least: Ints, conflicts: Conflicts) -> Placing:
        placement = np.full_like(order, UNSET)
        barred = room_for(conflicts)
        for shapes in _slices(order):
            compiled(fit_listed)(self.layout.shapes, conflicts, barred, shapes, least, placement)
            yield Step(WORK_PER_CONFLICT * (len(conflicts.other) * len(shapes) // len(order) + len(shapes)))
        return placement

    def _place_unlisted(self, order: Ints, least: Ints, ranges: int) -> Placing:
        layout = self.layout
        placement = np.full_like(order, UNSET)
        taken = empty_occupancy(layout, ranges)
        for shapes in _slices(order):
            looks = compiled(fit_unlisted)(layout.shapes, layout.pieces, taken, shapes, least, placement)
            if looks == OUT_OF_ROOM:
                del taken
                return (yield from self._place_unlisted(order, least, 4 * ranges))
            yield Step(WORK_PER_LOOK * looks)
        return placement


def _slices(order: Ints) -> list[Ints]:
    return [order[start : start + SHAPES_PER_STEP] for start in range(0, len(order), SHAPES_PER_STEP)]


def greedy(problem: Problem, budget: Budget) -> Solution:
    record = Record(lay_out(problem), budget)
    follow(record, by_size(FirstFit(record.layout)))
    return record.solution()


def by_size(first_fit: FirstFit) -> Worker:
    """The largest first; among equals, the earliest."""
    placement = yield from first_fit.place(np.argsort(-first_fit.layout.shapes.extent, kind="stable"))
    yield Step(0, placement)


def by_hint(first_fit: FirstFit) -> Worker:
    """Hinted shapes at their hints, or as little above as they must be; then the rest by size."""
    layout = first_fit.layout
    if (layout.problem.hint == UNSET).all():
        return
    hint = group_offsets(layout.problem, layout.problem.hint)[layout.group]
    hint[hint > layout.shapes.extent.sum()] = UNSET  # no use, and it might lead past 64 bits
    least = np.maximum(hint, 0)
    least -= least % np.maximum(layout.shapes.alignment, layout.unit)
    placement = yield from first_fit.place(np.lexsort((-layout.shapes.extent, hint, hint == UNSET)), least)
    yield Step(0, placement)
