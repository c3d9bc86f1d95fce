"""The search: from the best quick plan, look for lower plans and higher bounds on two threads."""

from __future__ import annotations

from functools import partial

import numpy as np

from engine.packing.effort import SECOND, Allowance
from engine.packing.geometry import geometry_of
from engine.packing.problem import Problem, SearchLimits, Solution
from engine.packing.quick.first_fit import FirstFit
from engine.packing.quick.opening import quick_plans
from engine.packing.quick.skyline import feedback
from engine.packing.race import mixed, race
from engine.packing.scoreboard import Scoreboard, Worker
from engine.packing.search.annealing import annealing
from engine.packing.search.core import LARGE, Method, cores, has_core
from engine.packing.search.probing import probing
from engine.packing.search.restarts import restarts

MOST_WORK = 1.2 * SECOND
MAX_SIZE = 1_000_000  # pieces and pairs
MAX_PROBING_SIZE = 200_000


def search(problem: Problem, limits: SearchLimits) -> Solution:
    scores = Scoreboard(geometry_of(problem), limits)
    first_fit = FirstFit(scores.geometry)
    deepen(scores, first_fit, quick_plans(scores, first_fit).work)
    return scores.solution()


def deepen(
    scores: Scoreboard, first_fit: FirstFit, opening_work: int, open_ended: bool = True, first_lane: int = 0
) -> None:
    """Search from the scoreboard's plan. A very large problem gets more work, or it would not finish a single try.

    A second call makes new random choices only with another `first_lane`.
    """
    if scores.finished:
        return

    def make_worker(own: Scoreboard, lane: int) -> Worker:
        methods = _methods(first_fit, lane)
        if has_core(first_fit.geometry):
            methods.insert(0, partial(cores, partial(_on_core, lane)))
        return _together(methods, own, first_fit, np.random.default_rng([scores.limits.seed, first_lane + lane]))

    race(scores, make_worker, Allowance(scores, MOST_WORK + opening_work, open_ended))


def _methods(first_fit: FirstFit, lane: int) -> list[Method]:
    """The methods that suit the geometry and can get somewhere at its size. Each lane takes one complete search."""
    geometry, size = first_fit.geometry, first_fit.size
    can_probe = not geometry.plain and size <= MAX_PROBING_SIZE
    can_restart = geometry.exact and size <= MAX_SIZE
    suits: dict[Method, bool] = {
        probing: can_probe and (lane == 0 or not can_restart),
        restarts: can_restart and (lane == 1 or not can_probe),
        annealing: not geometry.plain and size <= MAX_SIZE,
        feedback: len(geometry) >= LARGE and lane == 0,
    }
    return [method for method, suitable in suits.items() if suitable]


def _on_core(lane: int, scores: Scoreboard, first_fit: FirstFit, random: np.random.Generator) -> Worker:
    yield from _together(_methods(first_fit, lane), scores, first_fit, random)


def _together(methods: list[Method], scores: Scoreboard, first_fit: FirstFit, random: np.random.Generator) -> Worker:
    return mixed(*(method(scores, first_fit, random) for method in methods or [feedback]))
