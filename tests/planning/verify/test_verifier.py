"""A plan from elsewhere is shown and exported as it is, not as memplan would have made it."""

import json
from dataclasses import replace

import engine
import memplan
from engine.export.header import c_header
from engine.export.loader.variables import store_json
from engine.planning.result import PlanOrigin
from memplan import Options
from tests.graphs import chain, graph, node


def checked(tmp_path, document, text):
    (tmp_path / "plan.csv").write_text(text)
    return memplan.verify(memplan.load(document), tmp_path / "plan.csv")


def test_a_tensor_that_the_plan_leaves_out_has_no_address(tmp_path):
    plan = checked(tmp_path, chain(64, 640, target="generic"), "id,offset\nt0,64\n")
    assert [fault.rule for fault in plan.faults] == ["missing"]
    assert (plan.address("t0"), plan.address("t1"), plan.peak) == (("main", 64), None, 128)
    assert "OFFSET_T1" not in c_header(plan)


def test_the_store_has_the_offsets_of_the_plan(tmp_path):
    variable = {"size": 64, "kind": "variable"}
    document = graph([node("n", "v w")], target="generic", v=variable, w=variable)
    plan = checked(tmp_path, document, "id,offset\nv,640\nw,0\n")
    store = json.loads(store_json(plan))
    assert not plan.faults
    assert ({slot["name"]: slot["offset"] for slot in store["slots"]}, store["used"]) == ({"v": 640, "w": 0}, 704)


def test_the_header_warns_of_the_order_that_the_plan_claims(tmp_path):
    nodes = [node("a1", "x", "a"), node("b1", "x", "b"), node("a2", "a", "c"), node("b2", "b", "d")]
    document = graph(nodes, "x", "c d", "generic", x=64, a=640, b=640, c=64, d=64)
    reordered = memplan.plan(memplan.load(document), Options(reorder=True))
    assert "must run in the planned order" in c_header(checked(tmp_path, document, memplan.nodes_csv(reordered)))


def test_a_plan_knows_where_it_comes_from(tmp_path):
    (tmp_path / "list.csv").write_text("id,lower,upper,size,offset\na,0,2,8,0\nb,1,3,8,8\n")
    model = engine.load(tmp_path / "list.csv")
    plans = engine.plan(model), engine.verify(model), engine.verify(model, tmp_path / "list.csv")
    assert [plan.origin for plan in plans] == [PlanOrigin.MADE, PlanOrigin.STORED, PlanOrigin.SUPPLIED]
    assert [repr(plan.summary()["strategy"]) for plan in plans] == ["'best'", "'stored'", "'given'"]
    assert not replace(plans[0], strategy="stored").is_stored
