"""Filters, search and neighbours."""

import pytest

import engine
from tests.graphs import planned
from tests.workbench.examples import RESIDUAL, planned_list
from workbench.dashboard.indexes.neighbours import neighbours_in_time, surroundings
from workbench.dashboard.indexes.plan_index import PlanIndex
from workbench.dashboard.indexes.search import search
from workbench.dashboard.session.files import samples


def sample(name):
    return PlanIndex(engine.plan(engine.load(samples()[name].path)))


def passing(excerpt):
    return {name for buffer, names in enumerate(excerpt.space.tensors) if excerpt.passes[buffer] for name in names}


def test_a_shared_buffer_belongs_to_every_subgraph_that_uses_it():
    index = sample("branches.json")
    for branch, own, other in (("then", "wide", "narrow"), ("else", "narrow", "wide")):
        explainer = index.explainer(subgraph=branch)
        assert {f"{branch}_in", f"{branch}_out", own} <= passing(explainer.excerpt)
        assert other not in passing(explainer.excerpt)
        assert index.steps[explainer.peak_step].scope == branch
        record = explainer.at(explainer.peak_step)
        assert record.live + record.padding + record.hidden + record.fragmentation == record.peak


def test_a_batch_hides_the_steps_and_rows_of_the_others():
    index = sample("batches.json")
    excerpt, nodes = index.explainer(batch="batch1").excerpt, index.table("nodes")
    assert set(nodes[excerpt.passing(nodes)]["node"]) == {"conv_1", "relu_1", "pool_1", "pick", "head"}
    assert index.steps[excerpt.next_step(index.plan.program.step_of["pool_1"], 1)].name == "pick"
    assert not {"a4", "b4"} & passing(excerpt)


def test_who_had_the_bytes_before_and_after(tmp_path):
    rows = [("oldest", 0, 1, 8, 0), ("low", 1, 2, 4, 0), ("high", 1, 3, 4, 4), ("it", 3, 4, 8, 0), ("next", 5, 6, 9, 0)]
    plan = planned_list(tmp_path, [*rows, ("beside", 2, 3, 4, 8)], "id,lower,upper,size,offset")
    excerpt = PlanIndex(plan).explainer().excerpt
    assert neighbours_in_time(excerpt, 3, after=False) == [2, 1]
    assert neighbours_in_time(excerpt, 3, after=True) == [4]


def test_the_graph_has_producers_above_and_readers_below():
    index = PlanIndex(planned(RESIDUAL))
    around = surroundings(index, index.explainer().excerpt, 3, per_row=3)
    assert around.rows == [[0, 2], ["skip", "narrow"], [3], ["sum"], [4]]
    assert {(0, "skip"), ("narrow", 3), (3, "sum"), ("sum", 4)} <= set(around.edges)


@pytest.mark.parametrize(
    ("text", "step", "names"),
    [
        ("A", None, ["a", "late"]),
        ("0x1000", None, ["late", "a", "b"]),
        ("4,096", 1, ["b", "late", "a"]),
        ("8192", None, []),
        ("0x" + "f" * 40, None, []),
    ],
)
def test_search_ranks_equal_names_then_the_holder_at_the_step_then_those_that_start_there(tmp_path, text, step, names):
    rows = [("a", 0, 1, 8192, 0), ("b", 1, 2, 8000, 64), ("late", 2, 3, 16, 4096)]
    index = PlanIndex(planned_list(tmp_path, rows, "id,lower,upper,size,offset"))
    assert [match.name for match in search(index, text, step=step)] == names
