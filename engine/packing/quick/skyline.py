"""The `skyline` strategy: stack the shapes from the bottom up, always filling a low spot with the best one that fits.

*Feedback* then gives a higher priority to the shapes that ended too high, and stacks them all again.
"""

from __future__ import annotations

from itertools import count

import numpy as np

from engine.base.arrays import Ints
from engine.packing.effort import SECOND, Allowance
from engine.packing.geometry import Floats, geometry_of
from engine.packing.kernels.sweep import OPENING_EXPONENTS, ROUNDS_PER_START, Skyline
from engine.packing.problem import Problem, SearchLimits, Solution
from engine.packing.quick.first_fit import FirstFit, Placing
from engine.packing.quick.greedy import by_size
from engine.packing.race import race
from engine.packing.scoreboard import Scoreboard, WorkDone, Worker, expired

MOST_ROUNDS = 400
MOST_WORK = 1.5 * SECOND
BOXES_PER_STEP = 20_000
WORK_PER_VISIT = 8
WORK_PER_BOX = 120
WORK_PER_CALL = 40_000


def skyline(problem: Problem, limits: SearchLimits) -> Solution:
    scores = Scoreboard(geometry_of(problem), limits)
    first_fit = FirstFit(scores.geometry)
    scores.finish(opening(first_fit))
    improve(scores, first_fit)
    if expired(limits):  # a search that is cut short is still no worse than `greedy`
        scores.finish(by_size(first_fit, ceiling=scores.peak))
    return scores.solution()


def opening(first_fit: FirstFit) -> Worker:
    """One plan for each of a few fixed priorities."""
    geometry = first_fit.geometry
    if not len(geometry):
        yield WorkDone(0, np.zeros(0, dtype=np.int64))
        return
    packer = _Packer(first_fit)
    for of_duration, of_size in OPENING_EXPONENTS:
        placement = yield from packer.pack(geometry.duration**of_duration * geometry.shapes.extent**of_size)
        yield WorkDone(0, placement)


def improve(scores: Scoreboard, first_fit: FirstFit, open_ended: bool = True) -> None:
    """Rounds of feedback on both threads. `scores` holds the opening alone, so they go alike in every strategy."""
    if scores.finished:
        return

    def make_worker(_: Scoreboard, lane: int) -> Worker:
        random = np.random.default_rng([scores.limits.seed, lane])
        return feedback(Scoreboard(scores.geometry, scores.limits), first_fit, random)

    work = min(MOST_WORK, MOST_ROUNDS * scores.work // len(OPENING_EXPONENTS))
    race(scores, make_worker, Allowance(scores, work, open_ended))


def feedback(scores: Scoreboard, first_fit: FirstFit, random: np.random.Generator) -> Worker:
    """Pack again and again, each time with a higher priority for the shapes that ended above the goal."""
    geometry, packer = first_fit.geometry, _Packer(first_fit)
    shapes = geometry.shapes
    fullest = geometry.load.argmax()
    for start in count(int(random.integers(2))):
        priority = geometry.duration * shapes.extent ** random.uniform(0, 0.15)
        if start % 2:
            priority[(shapes.first <= fullest) & (fullest < shapes.end)] *= priority.max()
        for _ in range(ROUNDS_PER_START):
            placement = yield from packer.pack(priority)
            yield WorkDone(0, placement)
            too_high = np.flatnonzero(placement + shapes.extent > scores.room(scores.goal))
            priority[too_high] *= random.uniform(1, 2, len(too_high))


class _Packer:
    """Stacks the box around each shape. Where there are other constraints, first fit then follows the order found."""

    def __init__(self, first_fit: FirstFit) -> None:
        self.first_fit = first_fit
        geometry = first_fit.geometry
        shapes = geometry.shapes
        starting_from = np.searchsorted(shapes.first, np.arange(len(geometry.load) + 1))
        self.kernel = Skyline(shapes.first, shapes.end, shapes.extent, starting_from)

    def pack(self, priority: Floats) -> Placing:
        placement: Ints = np.empty(len(priority), dtype=np.int64)
        self.kernel.begin(priority, placement)
        for placed in range(0, len(priority), BOXES_PER_STEP):
            until = min(placed + BOXES_PER_STEP, len(priority))
            visits = self.kernel.pack(until)
            yield WorkDone(WORK_PER_CALL + WORK_PER_VISIT * visits + WORK_PER_BOX * (until - placed))
        if self.first_fit.geometry.plain:
            return placement
        return (yield from self.first_fit.place(np.argsort(placement, kind="stable")))
