"""The default strategy: `search`, and then whatever any other strategy would have done besides."""

import time

from engine.packing.effort import SECOND, SPEED, patience
from engine.packing.geometry import geometry_of
from engine.packing.problem import Problem, SearchLimits, Solution
from engine.packing.quick import skyline
from engine.packing.quick.first_fit import FirstFit
from engine.packing.quick.opening import quick_plans
from engine.packing.scoreboard import Scoreboard
from engine.packing.search import strategy as search

BLOCK_WORK_PER_BUFFER = 20_000  # about what the block strategies take together
BLOCKS_ALWAYS_UP_TO = 2000  # buffers
TIME_TO_SPARE = 5  # nothing can hurry the block strategies, so they start only with this many times their need left


def best(problem: Problem, limits: SearchLimits) -> Solution:
    """Each stage is skipped once the goal is met, so a plan at the bound pays for none of the slow ones."""
    scores = Scoreboard(geometry_of(problem), limits)
    first_fit = FirstFit(scores.geometry)
    of_skyline = quick_plans(scores, first_fit)
    opening_work = of_skyline.work
    search.deepen(scores, first_fit, opening_work, open_ended=False)
    skyline.improve(of_skyline, first_fit, open_ended=False)
    if not scores.finished and _blocks_are_worth_trying(scores, len(problem)):
        from engine.packing.blocks.strategies import binary, max_size
        from engine.packing.quick.naive import naive

        for strategy in (naive, binary, max_size):  # `priority` is one of the last two
            scores.enter_offsets(strategy(problem, limits).offsets)
    if limits.deadline is not None:
        search.deepen(scores, first_fit, opening_work, first_lane=2)
    return scores.solution()


def _blocks_are_worth_trying(scores: Scoreboard, buffers: int) -> bool:
    work, deadline = BLOCK_WORK_PER_BUFFER * buffers, scores.limits.deadline
    if deadline is not None:
        return TIME_TO_SPARE * work / SECOND < deadline - time.monotonic()
    return buffers <= BLOCKS_ALWAYS_UP_TO or SPEED * work <= patience(scores)
