"""The runtime's own bytes among the plan's."""

import pytest

import engine
from workbench.dashboard.indexes.costs import costs_by_part
from workbench.dashboard.indexes.plan_index import PlanIndex
from workbench.dashboard.session.files import DEFAULT_SAMPLE, samples


@pytest.fixture(scope="module")
def index():
    return PlanIndex(engine.plan(engine.load(samples()[DEFAULT_SAMPLE].path), engine.Options(kernels="esp32s3")))


def test_the_space_is_the_whole_arena_and_every_step_adds_up_to_it(index):
    explainer = index.explainer()
    assert explainer.excerpt.space.peak == index.plan.ram.total
    for step, cost in enumerate(index.plan.ram.costs):
        record = explainer.at(step)
        assert record.live + record.padding + sum(record.runtime.values()) + record.fragmentation == record.peak
        assert cost.scratch <= record.runtime.get("scratch", 0) < cost.scratch + 16


def test_scratch_stands_with_its_node_in_the_table_and_not_in_the_csv(index):
    rows = index.table("nodes")
    assert list(rows[rows["step"] == 0]["role"])[-2:] == ["output", "scratch"]
    assert "scratch" not in engine.nodes_csv(index.plan)


def test_operators_are_ranked_in_each_part(index):
    costs = costs_by_part(index.explainer().excerpt)
    assert list(costs) == ["tensors", "scratch", "persistent"]
    assert costs["tensors"][0].size == index.plan.lower_bound
    assert costs["scratch"][0].size == max(reserved.size for reserved in index.plan.ram.reserved if reserved.node)
