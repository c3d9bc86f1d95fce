"""Bounds and proofs against brute force."""

from dataclasses import replace
from itertools import combinations, islice

import numpy as np
import pytest

from benchmarks.generate import FAMILIES
from engine.packing.bounds import lower_bound
from engine.packing.geometry import geometry_of
from engine.packing.problem import Clocks, SearchLimits
from engine.packing.quick.first_fit import FirstFit
from engine.packing.quick.greedy import by_size
from engine.packing.scoreboard import Scoreboard
from engine.packing.search.probing import probing
from engine.packing.search.restarts import restarts
from tests.packing.oracle import assert_safe, can_fit, held_together
from tests.packing.problems import (
    above_its_bound,
    changed,
    intervals,
    near_the_hard_case,
    random_problem,
    tight_problem,
)
from tests.packing.solving import solve

MAKERS = {
    "general": (lambda seed: random_problem(seed, count=2 + seed % 6, largest=3), 500, 30),
    "aligned and pinned": (lambda seed: random_problem(seed, 7, largest=3, features=["alignment", "pins"]), 150, 40),
    "tight": (tight_problem, 300, 0),
    "hard": (near_the_hard_case, 30, 10),
}


def assert_optimal(problem, solution):
    assert_safe(problem, solution.offsets)
    peak = problem.peak(solution.offsets)
    assert solution.lower_bound == peak
    assert peak == 0 or not can_fit(problem, peak - 1)


@pytest.mark.parametrize("kind", MAKERS)
def test_small_problems_are_solved_and_the_proofs_hold(kind):
    make, seeds, least_above_the_bound = MAKERS[kind]
    above_the_bound = 0
    for seed in range(seeds):
        problem = make(seed)
        solution = solve("best", problem, seed=seed)
        assert_optimal(problem, solution)
        above_the_bound += solution.lower_bound > lower_bound(problem)
    assert above_the_bound >= least_above_the_bound


@pytest.mark.parametrize("method", [restarts, probing])
def test_each_complete_search_alone_is_sound_and_mostly_finishes(method):
    proved = 0
    for seed in range(120):
        problem = random_problem(seed, count=6, largest=3, features=["alignment", "pins"][: seed % 3])
        scores = Scoreboard(geometry_of(problem), SearchLimits())
        first_fit = FirstFit(scores.geometry)
        scores.finish(by_size(first_fit))
        scores.finish(islice(method(scores, first_fit, np.random.default_rng(seed)), 300))
        assert_safe(problem, scores.solution().offsets)
        assert not can_fit(problem, scores.bound - 1)
        proved += scores.bound == scores.peak
    assert proved >= 100


def test_the_three_verdicts():
    problem = above_its_bound()
    assert lower_bound(problem) == 5
    assert problem.peak(solve("search", problem, capacity=6).offsets) == 6
    assert solve("search", problem, capacity=5).lower_bound == 6

    tiling = FAMILIES["tilings"](0, 600)  # built so that it fits its bound
    not_found = solve("search", tiling, capacity=lower_bound(tiling), effort=0.01)
    assert tiling.peak(not_found.offsets) > lower_bound(tiling) == not_found.lower_bound


def test_a_lasting_buffer_may_fill_the_hole_in_a_group():
    #  the group's two members lie 4 apart, and the buffer that lives throughout fits between them
    problem = changed(intervals((0, 1, 1), (1, 2, 1), (0, 2, 4)), group=[0, 0, 1], shift=[0, 5, 0])
    assert_optimal(problem, solve("best", problem))


def test_the_bound_counts_padding_pins_and_rigid_groups():
    pair = intervals((0, 1, 3), (0, 1, 5))
    assert lower_bound(changed(pair, alignment=[8, 8])) == 11
    assert lower_bound(changed(pair, pin=[20, -1])) == 23
    assert lower_bound(changed(intervals((0, 1, 3), (1, 2, 5)), group=[0, 0], shift=[0, 3])) == 8


def test_the_bound_sees_that_unordered_streams_may_overlap():
    problem = intervals((0, 1, 3), (1, 2, 5))
    clocks = Clocks(seen=np.zeros((2, 2), np.int32), done=np.array([[1, 0], [0, 2]], np.int32))
    assert (lower_bound(problem), lower_bound(replace(problem, clocks=clocks))) == (5, 8)


def test_the_bound_on_several_streams_is_the_heaviest_set_of_rivals():
    for seed in range(60):
        problem = random_problem(seed, count=9, features=["clocks"])
        rivals = {pair for pair in combinations(range(9), 2) if held_together(problem, *pair)}
        sets = (chosen for size in range(10) for chosen in combinations(range(9), size))
        cliques = (chosen for chosen in sets if rivals.issuperset(combinations(chosen, 2)))
        assert lower_bound(problem) == max(problem.size[list(chosen)].sum() for chosen in cliques)


def test_the_estimate_for_large_multi_stream_problems_is_true_and_close(monkeypatch):
    problems = [FAMILIES["4 streams"](seed, 300) for seed in range(10)]
    exact = np.array([lower_bound(problem) for problem in problems])
    monkeypatch.setattr("engine.packing.bounds.MAX_EXACT", 60)
    estimate = np.array([lower_bound(problem) for problem in problems])
    assert (estimate <= exact).all()
    assert (estimate / exact).mean() > 0.95
