"""Seeded properties over random graphs that mix every rule."""

import random

import pytest

import engine
from engine import InputError, Options, UnsafePlanError
from engine.packing.problem import Solution
from engine.planning.tasks.set_up import set_up
from tests.generate import random_graph
from tests.graphs import chain, model_of, planned, with_offsets
from tests.simulator import CorruptionError, simulate


@pytest.mark.parametrize("streams", [1, 3])
@pytest.mark.parametrize("seed", range(20))
def test_every_strategy_is_safe_and_best_is_the_smallest(seed, streams):
    plans = engine.compare(model_of(random_graph(seed, 30, streams)), Options(effort=0.01))
    for run, plan in enumerate(plans):
        simulate(plan, run)
        simulate(plan, run + 100)
    assert plans[-1].strategy == "best"
    assert max(plan.lower_bound for plan in plans) <= plans[-1].peak == min(plan.peak for plan in plans)


def test_rules_that_are_combined_carelessly_are_safe_or_refused_as_a_clash():
    outcomes = []
    for seed in range(150):
        try:
            plan = planned(random_graph(seed, 12, 1 + seed % 3, careless=True), "greedy")
        except InputError as error:
            outcomes.append("refused" if "would resolve it" in str(error) else str(error))
            continue
        outcomes.append("safe")
        for run in range(3):
            simulate(plan, run)
    assert set(outcomes) == {"safe", "refused"}


def test_the_checker_rejects_every_damaged_plan_that_corrupts_a_run():
    corrupting = accepted = 0
    for seed in range(60):
        rng = random.Random(seed)
        model = model_of(random_graph(seed, 15, 1 + seed % 3))
        task, plan = set_up(model, Options()), engine.plan(model, Options(strategy="naive"))
        for _ in range(4):
            offsets = plan.spaces["main"].offsets.copy()
            moved, onto = rng.sample(range(len(offsets)), 2)
            offsets[moved] = offsets[onto]
            if "guard" in plan.spaces["main"].space.kinds[moved]:
                continue
            damaged = with_offsets(plan, "main", offsets)
            faults = task.faults_of(damaged)
            accepted += not faults
            try:
                for run in range(3):
                    simulate(damaged, run)
            except CorruptionError:
                corrupting += 1
                assert any(len(fault.tensors) == 2 for fault in faults), seed
    assert corrupting > 50
    assert accepted > 10


@pytest.mark.parametrize("export", [engine.buffers_csv, engine.nodes_csv])
def test_an_exported_plan_passes_the_check(export, tmp_path):
    for seed in range(25):
        plan = planned(random_graph(seed, 25, 1 + seed % 2), "greedy")
        (tmp_path / "plan.csv").write_text(export(plan))
        given = engine.verify(plan.model, tmp_path / "plan.csv")
        assert (given.faults, given.peak) == ((), plan.peak)


def test_a_strategy_that_errs_releases_no_plan(monkeypatch):
    monkeypatch.setattr("engine.packing.quick.naive.naive", lambda problem, budget: Solution(problem.size * 0))
    with pytest.raises(UnsafePlanError, match="share bytes"):
        planned(chain(64, 64), "naive")
