"""The bottom-up search, as many short runs with random orders.

A run that starts badly rarely recovers, so it is cut short. What it learnt is kept as a weight on the sections where
it failed, and the next run decides those first.
"""

from __future__ import annotations

from collections.abc import Generator
from itertools import count

import numpy as np

from engine.base.arrays import UNSET, Bools, Ints
from engine.packing.effort import MILLISECOND
from engine.packing.geometry import Floats, Geometry
from engine.packing.kernels.common import Outcome
from engine.packing.kernels.descent import Descent
from engine.packing.quick.first_fit import FirstFit
from engine.packing.scoreboard import Scoreboard, WorkDone, Worker

NODES_PER_PIECE = 2
LEAST_PIECES = 50  # a shorter run would cost more to start than to make
LONG_RUN_EVERY = 50
WEIGHT_KEPT = 0.6
FLUSH_FACTORS = (1, 0.5, 0.2, 0.02)
LEVEL_FACTORS = (0.1, 0.001)
WINDOWS = (20, 600)  # sections on either side
SHARE_FOR_CAPACITY = 0.5
SHARE_FOR_BOUND = 0.1
SHARE_FOR_ANY_PEAK = 0.1
EXTRA_EARLY_SHARE = 0.4  # a goal that can be met at all is usually met soon
EARLY_WORK = 300 * MILLISECOND
WORK_PER_STEP = 2 * MILLISECOND
WORK_PER_RUN = 100_000
WORK_PER_PIECE = 80

Running = Generator[WorkDone, None, Outcome]  # reports its work as it goes


def restarts(scores: Scoreboard, first_fit: FirstFit, random: np.random.Generator) -> Worker:
    """Shares the work between three kinds of run: for the goal, for a random peak above it, and repairs."""
    runs = _Runs(scores, first_fit.pairs, random)
    work = {runs.for_goal: 0, runs.for_any_peak: 0, runs.repair: 0}
    while True:
        total = sum(work.values())
        for_goal = SHARE_FOR_CAPACITY if scores.goal == scores.limits.capacity else SHARE_FOR_BOUND
        for_goal += EXTRA_EARLY_SHARE if total < EARLY_WORK else 0
        if runs.out_of_reach <= scores.goal and work[runs.for_goal] <= for_goal * total:
            kind = runs.for_goal
        elif runs.out_of_reach < scores.peak and work[runs.for_any_peak] < SHARE_FOR_ANY_PEAK * total:
            kind = runs.for_any_peak
        else:
            kind = runs.repair
        for done in kind():
            work[kind] += done.work
            yield done


class _Runs:
    def __init__(self, scores: Scoreboard, pairs: int, random: np.random.Generator) -> None:
        self.scores, self.geometry, self.random = scores, scores.geometry, random
        self.kernel = Descent(self.geometry, min(8 * pairs, 5_000_000) + 100_000, _twins(self.geometry))
        self.priorities = _priorities(self.geometry)
        self.goal_weight, self.other_weight = np.zeros((2, len(self.geometry.load) + 1))
        shapes = self.geometry.shapes
        self.part = np.cumsum(np.append(0, shapes.first[1:] >= np.maximum.accumulate(shapes.end)[:-1]))
        self.goal_runs = count(1)
        self.out_of_reach = 0  # no run will find a peak below this
        self.current = scores.plan()  # as low as the best plan, and perhaps that high in fewer places

    def for_goal(self) -> Worker:
        """Every so often a run is 2, 4, 2, 8, ... times as long, so that a proof comes in the end."""
        lap, within = divmod(next(self.goal_runs), LONG_RUN_EVERY)
        return self._from_scratch(self.scores.goal, self.goal_weight, 1 if within else 2 * (lap & -lap))

    def for_any_peak(self) -> Worker:
        peak = self.random.integers(max(self.out_of_reach, self.scores.goal), self.scores.peak)
        return self._from_scratch(int(peak), self.other_weight, 1)

    def repair(self) -> Worker:
        """Keep the best plan, except for the shapes above a random height near one that sets the peak."""
        scores, geometry, random = self.scores, self.geometry, self.random
        placement, top = self._catch_up(), scores.peak - geometry.base
        if geometry.plain and random.random() < 0.5:
            placement = top - placement - geometry.shapes.extent
        ambition = random.random() ** 4  # how much of the way to the goal to aim for: mostly little
        peak = max(scores.goal, scores.peak - 1 - int(ambition * (scores.peak - 1 - scores.goal)))
        height = int(random.integers(top))
        loose = self._loosen(placement, height, scores.room(peak))
        first, end = _span(geometry, loose)
        pieces = geometry.pieces
        aside = (placement[pieces.group] + pieces.shift < height) | (pieces.end <= first) | (end <= pieces.first)
        yield from self._run(peak, self.other_weight, np.where(loose, UNSET, placement), aside & ~loose[pieces.group])

    def _loosen(self, placement: Ints, height: int, room: int) -> Bools:
        """The shapes that a repair places again."""
        geometry, shapes, random = self.geometry, self.geometry.shapes, self.random
        tops = placement + shapes.extent
        centre = random.choice(np.flatnonzero(tops == tops.max()))
        reach = np.exp(random.uniform(*np.log(WINDOWS)))
        near = (shapes.first >= shapes.first[centre] - reach) & (shapes.end <= shapes.end[centre] + reach)
        loose = near & ((tops > room) | (placement >= height))
        first, end = _span(geometry, loose)
        return (loose | ((tops > room) & (shapes.first < end) & (first < shapes.end))) & (shapes.pin == UNSET)

    def _from_scratch(self, peak: int, weight: Floats, longer: int) -> Worker:
        """Where the problem falls into independent parts, only the one that sets the peak is searched."""
        geometry, placement = self.geometry, self._catch_up()
        others = self.part != self.part[(placement + geometry.shapes.extent).argmax()]
        kept = np.where(others, placement, geometry.shapes.pin)
        if (yield from self._run(peak, weight, kept, others[geometry.pieces.group], longer)) == Outcome.EXHAUSTED:
            self.out_of_reach = max(self.out_of_reach, geometry.base + self.kernel.needed)
            # No proof otherwise: a shape of several pieces may hang at a height that no run tries.
            if geometry.exact and geometry.boxes_only:
                yield WorkDone(0, bound=self.out_of_reach)

    def _catch_up(self) -> Ints:
        """The plan to start from: the last one found here, unless the other thread has a lower one."""
        if self.scores.peak < self.geometry.peak(self.current):
            self.current = self.scores.plan()
        return self.current

    def _run(self, peak: int, weight: Floats, kept: Ints, settled: Bools, longer: int = 1) -> Running:
        """Shapes stay at their `kept` offset unless it is UNSET, and nothing goes under a `settled` piece."""
        kernel, random = self.kernel, self.random
        offset = kept[self.geometry.pieces.group]
        priority = self.priorities[random.integers(len(self.priorities))]
        kernel.set_order(
            random.lognormal(0, random.uniform(0, 0.5), len(offset)) / priority,
            FLUSH_FACTORS[random.integers(len(FLUSH_FACTORS))],
            LEVEL_FACTORS[random.integers(len(LEVEL_FACTORS))],
        )
        weight *= WEIGHT_KEPT
        nodes = NODES_PER_PIECE * longer * max(int(np.count_nonzero(~settled)), LEAST_PIECES)
        possible = kernel.reset(self.scores.room(peak), offset, settled, weight)
        outcome = Outcome.PAUSED if possible else Outcome.EXHAUSTED
        yield WorkDone(WORK_PER_RUN + WORK_PER_PIECE * len(offset) + kernel.work)
        while outcome == Outcome.PAUSED and kernel.nodes < nodes:
            outcome = kernel.run(nodes, WORK_PER_STEP)
            yield WorkDone(kernel.work)
        if outcome == Outcome.FOUND:
            self.current = offset[self.geometry.shapes.pieces_from[:-1]]
            yield WorkDone(0, self.current)
        return outcome


def _span(geometry: Geometry, chosen: Bools) -> tuple[int, int]:
    shapes = geometry.shapes
    return shapes.first[chosen].min(initial=len(geometry.load)), shapes.end[chosen].max(initial=0)


def _twins(geometry: Geometry) -> Ints:
    """For each piece, an earlier one with which it could swap places in any plan, or else itself."""
    pieces, shapes = geometry.pieces, geometry.shapes
    twin = np.arange(len(pieces.size))
    single = (np.diff(shapes.pieces_from) == 1)[pieces.group] & (pieces.size == shapes.extent[pieces.group])
    traits = np.array(
        [pieces.first, pieces.end, pieces.size, shapes.alignment[pieces.group], np.where(single, -1, twin)]
    )
    order = np.lexsort(traits)
    same = (np.diff(traits[:, order]) == 0).all(axis=0)
    twin[order[1:][same]] = order[:-1][same]
    return twin


def _priorities(geometry: Geometry) -> list[Floats]:
    shapes = geometry.shapes
    duration, size = geometry.duration, shapes.extent.astype(np.float64)
    sections = (shapes.end - shapes.first).astype(np.float64)
    return [
        of_shape[geometry.pieces.group] for of_shape in (duration, duration * size, sections, sections * size, size)
    ]
