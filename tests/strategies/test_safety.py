import pytest

from engine.problem import Budget
from engine.strategies.bounds import lower_bound
from engine.strategies.table import load_strategy
from tests.strategies.oracle import assert_safe
from tests.strategies.problems import random_problem

PACKERS = ["naive", "greedy", "skyline", "search", "best"]


def solve(name, problem, **budget):
    return load_strategy(name, problem)(problem, Budget(lower_bound=lower_bound(problem), **budget))


@pytest.mark.parametrize("name", PACKERS)
def test_plans_are_safe_with_any_mix_of_features(name):
    for seed in range(200):
        problem = random_problem(seed, count=seed % 40)
        solution = solve(name, problem, effort=0.002, seed=seed)
        assert_safe(problem, solution.offsets)
        assert problem.peak(solution.offsets) >= max(solution.lower_bound, lower_bound(problem))


def test_first_fit_is_safe_without_a_list_of_conflicts(monkeypatch):
    monkeypatch.setattr("engine.strategies.greedy.MAX_PAIRS", -1)
    monkeypatch.setattr("engine.strategies.greedy.MAX_UNCOMPILED", -1)
    for seed in range(200):
        problem = random_problem(seed, count=4 + seed % 60)
        assert_safe(problem, solve("greedy", problem).offsets)
