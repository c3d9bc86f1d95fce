import pytest

from engine import InputError
from engine.analysis.explain import explain
from tests.generate import random_graph
from tests.graphs import graph, node, planned
from tests.workbench.examples import RESIDUAL, RESIDUAL_PEAK, planned_list
from workbench.cli.explanation_text import explanation_text


def split(record):
    return record.live, record.padding, record.fragmentation


def test_the_peak_names_what_is_alive_and_who_keeps_it():
    record = explain(planned(RESIDUAL))
    assert (record.step, record.node, record.at_peak, record.peak) == (2, "reduce", True, RESIDUAL_PEAK)
    assert split(record) == (RESIDUAL_PEAK - 48, 48, 0)
    assert {(buffer.id, buffer.producer, buffer.last_reader) for buffer in record.alive} == {
        ("wide", "expand", "reduce"),
        ("skip", "stem", "add"),
        ("narrow", "reduce", "add"),
    }
    assert record.alive[0].id == "wide"


def test_another_step_shows_its_holes():
    record = explain(planned(RESIDUAL, "naive"), step=3)  # skip, narrow and sum; x, wide and y lie idle around them
    assert not record.at_peak
    assert (record.fragmentation, record.holes, record.largest_hole) == (1024 + 8192 + 64, 3, 8192)


def test_a_gap_holds_only_its_own_bytes(tmp_path):
    rows = [("a", 0, 6, 100, "2-3 3-4@10:30"), ("b", 2, 4, 7, "")]
    plan = planned_list(tmp_path, rows, "id,lower,upper,size,gaps")
    assert [explain(plan, step=step).live for step in range(6)] == [100, 100, 7, 27, 100, 100]


def test_batches_never_count_together():
    nodes = [
        node("small", "x", "a", batch="one"),
        node("large", "x", "b", batch="two"),
        node("small_end", "a", batch="one"),
        node("large_end", "b", batch="two"),
    ]
    record = explain(planned(graph(nodes, "x", "", "generic", x=64, a=128, b=256)))
    assert (record.batch, record.live, [buffer.id for buffer in record.alive]) == ("two", 320, ["b", "x"])


def test_what_another_stream_may_still_use_is_not_called_fragmentation():
    nodes = [node("p", "", "a"), node("q", "a"), node("r", "", "b", stream=1), node("s", "b", stream=1)]
    record = explain(planned(graph(nodes, target="generic", a=256, b=128)))
    assert split(record) == (384, 0, 0)
    assert [(buffer.id, buffer.concurrent) for buffer in record.alive] == [("a", False), ("b", True)]
    assert "other streams may run ahead or behind" in explanation_text(record)


def test_guards_are_padding():
    nodes = [node("p", "", "a b", continuous_outputs=True), node("q", "a b")]
    plan = planned(graph(nodes, a=512, b=512))
    assert split(explain(plan)) == (1024, plan.peak - 1024, 0)
    assert plan.peak > 1024


@pytest.mark.parametrize("seed", range(12))
def test_the_split_adds_up_and_no_plan_could_hold_less(seed):
    document = random_graph(seed, nodes=25, streams=1 + seed % 3)
    plan, record = planned(document, "greedy"), explain(planned(document, "greedy"))
    assert sum(split(record)) == plan.peak
    assert min(split(record)) >= 0
    assert record.live + record.padding <= planned(document).peak


def test_the_text_lists_the_largest_and_sums_the_rest():
    text = explanation_text(explain(planned(RESIDUAL)), rows=1)
    assert "At its fullest, step 2 (reduce)" in text
    assert text.splitlines()[-2].split()[2:] == ["1..2", "expand", "reduce", "wide"]
    assert text.endswith("and 2 smaller ones, 4,096 bytes in all")


@pytest.mark.parametrize(("asked", "cause"), [({"space": "mian"}, "did you mean 'main'"), ({"step": 5}, "0 to 4")])
def test_an_unknown_space_or_step_is_refused(asked, cause):
    with pytest.raises(InputError, match=cause):
        explain(planned(RESIDUAL), **asked)
