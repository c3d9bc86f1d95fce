"""The `greedy` strategy, and the other fixed orders in which first fit is tried."""

import numpy as np

from engine.base.arrays import UNSET
from engine.packing.geometry import geometry_of
from engine.packing.groups import group_offsets
from engine.packing.problem import Problem, SearchLimits, Solution
from engine.packing.quick.first_fit import FirstFit
from engine.packing.scoreboard import NO_PLAN, Scoreboard, WorkDone, Worker

MAX_TRIES = 4  # per tie-break
TRYING_SIZE = 12_000  # the tries of one tie-break together go over no more pieces and pairs than this


def greedy(problem: Problem, limits: SearchLimits) -> Solution:
    scores = Scoreboard(geometry_of(problem), limits)
    scores.finish(by_size(FirstFit(scores.geometry)))
    return scores.solution()


def by_size(first_fit: FirstFit, ceiling: int = NO_PLAN) -> Worker:
    """The largest first; among equals, the earliest. Gives up once its peak reaches `ceiling`."""
    geometry = first_fit.geometry
    order = np.argsort(-geometry.shapes.extent, kind="stable")
    placement = np.zeros_like(order)
    for done in first_fit.place(order, placement=placement):
        yield done
        if geometry.peak(placement) >= ceiling:
            return
    yield WorkDone(0, placement)


def by_crowding(first_fit: FirstFit) -> Worker:
    """A few tries, which bring most real graphs to their bound.

    Shapes in the fullest sections go first, and whatever ends too high moves to the front for the next try.
    """
    geometry, shapes = first_fit.geometry, first_fit.geometry.shapes
    for tie_break in (shapes.first - shapes.end, -shapes.extent, shapes.first):
        order = np.lexsort((tie_break, -geometry.crowding))
        for _ in range(min(MAX_TRIES, TRYING_SIZE // max(first_fit.size, 1))):
            placement = yield from first_fit.place(order)
            yield WorkDone(0, placement)
            too_high = (placement + shapes.extent > geometry.load.max(initial=0))[order]
            order = np.concatenate([order[too_high], order[~too_high]])


def by_hint(first_fit: FirstFit) -> Worker:
    """Hinted shapes at their hints, or as little above as they must be; then the rest by size."""
    geometry = first_fit.geometry
    if (geometry.problem.hint == UNSET).all():
        return
    hint = group_offsets(geometry.problem, geometry.problem.hint)[geometry.group]
    least = np.maximum(hint, 0)
    least -= least % np.maximum(geometry.shapes.alignment, geometry.unit)
    placement = yield from first_fit.place(np.lexsort((-geometry.shapes.extent, hint, hint == UNSET)), least)
    yield WorkDone(0, placement)
