"""The portfolio's promises: never worse, repeatable, and obedient."""

import random
import threading
import time

import pytest

from benchmarks.generate import FAMILIES, tiling
from engine.packing import scoreboard
from engine.packing.effort import Allowance
from engine.packing.table import STRATEGIES
from tests.packing.oracle import assert_safe
from tests.packing.problems import random_problem
from tests.packing.solving import peak, solve


def test_the_table_is_in_order_of_rising_ambition():
    assert list(STRATEGIES) == ["naive", "binary", "max", "priority", "greedy", "skyline", "search", "best"]


def test_best_is_never_worse_than_another_strategy():
    problems = [random_problem(seed, count=30) for seed in range(20)] + [make(1, 100) for make in FAMILIES.values()]
    for seed, problem in enumerate(problems):
        peaks = {name: peak(name, problem, seed=seed, effort=0.005) for name in STRATEGIES}
        assert peaks["best"] == min(peaks.values()), peaks


@pytest.mark.parametrize(("family", "count"), [("tilings", 400), ("tilings", 1500), ("4 streams and runs", 200)])
def test_the_plan_does_not_depend_on_the_threads_timing(family, count, monkeypatch):
    problem = FAMILIES[family](4, count)
    undisturbed = solve("best", problem, effort=0.03)
    assert problem.peak(undisturbed.offsets) > undisturbed.lower_bound  # so all the effort was spent

    def dawdle(limits):
        time.sleep(0.002 * (random.random() < 0.05))
        return False

    monkeypatch.setattr(scoreboard, "expired", dawdle)
    assert solve("best", problem, effort=0.03).offsets.tolist() == undisturbed.offsets.tolist()


def test_each_report_is_better_than_the_last_and_the_last_is_the_result():
    problem, reported = tiling(0, 300), []
    solution = solve("best", problem, effort=0.03, on_improved=reported.append)
    peaks = [problem.peak(each.offsets) for each in reported]
    assert len(peaks) > 2
    assert peaks == sorted(set(peaks), reverse=True)
    assert solution.offsets.tolist() == reported[-1].offsets.tolist()


def test_the_search_ends_at_the_first_plan_that_fits():
    problem, reported = tiling(0, 300), []
    quick, searched = peak("best", problem, deadline=0), peak("best", problem, effort=0.1)
    solve("best", problem, capacity=quick - 1, on_improved=reported.append)
    assert [problem.peak(each.offsets) < quick for each in reported].count(True) == 1
    assert problem.peak(reported[-1].offsets) > searched


def test_the_quick_methods_finish_although_their_first_plan_fits():
    problem = tiling(0, 300)
    assert peak("best", problem, capacity=2**40) == peak("best", problem, deadline=0) < peak("greedy", problem)


@pytest.mark.parametrize("name", ["greedy", "skyline", "search", "best"])
def test_without_any_time_the_plan_is_no_worse_than_greedy(name):
    stop = threading.Event()
    stop.set()
    for seed, make in enumerate(FAMILIES.values()):
        for problem in (make(seed, 60), make(seed, 900)):
            assert max(peak(name, problem, deadline=0), peak(name, problem, stop=stop)) <= peak("greedy", problem)


@pytest.mark.parametrize("name", ["binary", "max", "priority"])
def test_the_block_strategies_finish_after_the_time_limit(name):
    problem = FAMILIES["plain"](0, 200)
    assert peak(name, problem, deadline=0) == peak(name, problem) < peak("naive", problem)


def test_the_search_ends_when_gains_stall_unless_it_must_meet_a_capacity(monkeypatch):
    problem, spent = FAMILIES["alignments"](1, 200), []
    is_spent = Allowance.is_spent
    monkeypatch.setattr(
        Allowance, "is_spent", lambda self, work: spent.append(work / self.most) or is_spent(self, work)
    )
    solution = solve("search", problem, effort=0.2)
    assert solution.lower_bound < problem.peak(solution.offsets) < 1.001 * solution.lower_bound
    assert spent[-1] < 0.2
    solve("search", problem, effort=0.2, capacity=solution.lower_bound)
    assert spent[-1] == 1


@pytest.mark.parametrize("name", ["skyline", "search", "best"])
def test_a_stop_returns_the_best_plan_so_far(name):
    problem, stop, reported = tiling(0, 600), threading.Event(), []

    def stop_at_the_second(solution):
        reported.append(problem.peak(solution.offsets))
        if len(reported) == 2:
            stop.set()

    assert peak(name, problem, effort=1e9, stop=stop, on_improved=stop_at_the_second) == reported[-1]


@pytest.mark.parametrize("name", ["greedy", "skyline", "search", "best"])
@pytest.mark.parametrize("seconds", [-1, 0.1])
def test_a_deadline_ends_any_effort_with_a_safe_plan(name, seconds):
    problem = tiling(0, 600)
    assert_safe(problem, solve(name, problem, effort=1e9, deadline=time.monotonic() + seconds).offsets)
