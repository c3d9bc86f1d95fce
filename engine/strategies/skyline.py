"""The skyline: build upwards from the valleys of the floor, then favour what ended too high and build again."""

from itertools import count

import numpy as np

from engine.problem import Budget, Ints, Problem, Solution
from engine.strategies.greedy import FirstFit, Placing
from engine.strategies.jit import compiled
from engine.strategies.layout import Layout, lay_out
from engine.strategies.race import SECOND, Record, Step, Worker, allowance, follow, race
from engine.strategies.sweep import Boxes, Floats, empty_state, sweep

OPENING_EXPONENTS = ((1.0, 1.0), (1.0, 0.0), (0.0, 1.0), (1.0, 0.3))  # of duration and of size
ROUNDS_PER_START = 30
MOST_ROUNDS = 400
MOST_WORK = 3 * SECOND
BOXES_PER_STEP = 20_000
WORK_PER_VISIT = 8
WORK_PER_BOX = 120
WORK_PER_CALL = 40_000


def skyline(problem: Problem, budget: Budget) -> Solution:
    record = Record(lay_out(problem), budget)
    first_fit = FirstFit(record.layout)
    work = follow(record, opening(first_fit))
    improve(record, first_fit, work)
    return record.solution()


def opening(first_fit: FirstFit) -> Worker:
    """One plan for each of a few fixed priorities."""
    if not len(first_fit.layout):
        yield Step(0, np.zeros(0, dtype=np.int64))
        return
    packer = _Packer(first_fit)
    for of_duration, of_size in OPENING_EXPONENTS:
        placement = yield from packer.pack(packer.duration**of_duration * packer.size**of_size)
        yield Step(0, placement)


def improve(record: Record, first_fit: FirstFit, opening_work: int) -> None:
    """Rounds of feedback on both threads. They take no notice of the record's plan."""
    if record.finished:
        return
    work = min(MOST_WORK, MOST_ROUNDS * opening_work // len(OPENING_EXPONENTS))
    first, second = (_feedback(first_fit, record.goal, record.budget.seed, lane) for lane in range(2))
    race(record, first, second, allowance(record.budget, work))


def _feedback(first_fit: FirstFit, goal: int, seed: int, lane: int) -> Worker:
    layout, packer = first_fit.layout, _Packer(first_fit)
    shapes = layout.shapes
    random = np.random.default_rng([seed, lane])
    fullest = layout.load.argmax()
    for start in count(lane):
        priority = packer.duration * packer.size ** random.uniform(0, 0.15)
        if start % 2:
            priority[(shapes.first <= fullest) & (fullest < shapes.end)] *= priority.max()
        for _ in range(ROUNDS_PER_START):
            placement = yield from packer.pack(priority)
            yield Step(0, placement)
            too_high = np.flatnonzero(placement + shapes.extent > goal - layout.base)
            priority[too_high] *= random.uniform(1, 2, len(too_high))


def durations(layout: Layout) -> Floats:
    """How many steps each shape lasts."""
    problem, starts = layout.problem, layout.shapes.pieces_from[:-1]
    lower = np.minimum.reduceat(problem.lower[layout.buffer], starts)
    upper = np.maximum.reduceat(problem.upper[layout.buffer], starts)
    return np.maximum(upper.astype(np.float64) - lower, 1)


class _Packer:
    """Packs the box around each shape. Unless that is the whole problem, first fit then follows the order found."""

    def __init__(self, first_fit: FirstFit) -> None:
        self.first_fit = first_fit
        layout = first_fit.layout
        shapes = layout.shapes
        starting_from = np.searchsorted(shapes.first, np.arange(len(layout.load) + 1))
        self.boxes = Boxes(shapes.first, shapes.end, shapes.extent, starting_from)
        self.waiting, self.floor = empty_state(self.boxes)
        self.duration = durations(layout)
        self.size = shapes.extent.astype(np.float64)

    def pack(self, priority: Floats) -> Placing:
        placement: Ints = np.empty(len(priority), dtype=np.int64)
        for placed in range(0, len(priority), BOXES_PER_STEP):
            until = min(placed + BOXES_PER_STEP, len(priority))
            visits = compiled(sweep)(self.boxes, self.waiting, self.floor, priority, placement, until)
            yield Step(WORK_PER_CALL + WORK_PER_VISIT * visits + WORK_PER_BOX * (until - placed))
        if self.first_fit.layout.plain:
            return placement
        return (yield from self.first_fit.place(np.argsort(placement, kind="stable")))
