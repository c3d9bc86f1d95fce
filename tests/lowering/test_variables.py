import pytest

from engine import InputError
from engine.export.loader.variables import staging_table, store_json, variable_table
from engine.formats.store_json import store_text
from tests.graphs import faults_after, graph, life, node, offsets, planned


def variable(length, dtype="float32", **keys):
    return {"shape": [length], "dtype": dtype, "kind": "variable", **keys}


def reading(**variables):
    return graph([node("use", " ".join(variables))], **variables)


@pytest.fixture
def store(tmp_path):
    path = tmp_path / "store.json"
    path.write_text(store_json(planned(reading(w=variable(1000), b=variable(8)) | {"name": "init"}, store=path)))
    return path


def test_slots_have_guards_between_them():
    plan = planned(reading(w=variable(1000), b=variable(8)))
    assert variable_table(plan).address.tolist() == [32212254720, 32212259840]
    assert plan.spaces["variables"].peak == 6656


def test_a_second_graph_finds_the_same_slots(store):
    plan = planned(reading(new=variable(1), b=variable(8), w=variable(1000)), store=store)
    assert offsets(plan, "w b new") == [0, 5120, 6656]
    assert variable_table(plan).graph.tolist() == ["init", "init", ""]


def test_another_layout_gets_another_slot(store):
    plan = planned(reading(w=variable(1000, layout="FRACTAL_NZ")), store=store)
    assert variable_table(plan).query("name == 'w'")[["address", "current"]].to_numpy().tolist() == [
        [32212254720, False],
        [32212261376, True],
    ]


def test_a_converted_copy_has_its_own_slot_and_finds_its_source(store):
    table = variable_table(planned(reading(w16=variable(1000, "float16", source="w")), store=store))
    assert table.query("name == 'w16'")[["dtype", "offset"]].to_numpy().tolist() == [["float16", 6656], ["float32", 0]]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (reading(w=variable(2000)), "holds 4,032 bytes, but it now needs 8,032"),
        (reading(w=variable(1000, offset=512)), "cannot move"),
        (reading(w=variable(1000)) | {"session": 7}, "session 7"),
        (reading(w=variable(1000)) | {"target": "generic"}, "the store for 'ascend'"),
        (reading(copy=variable(1, source="gone")), "'gone' is not in the store"),
        (reading(huge=variable(2**31)), "above the target's limit"),
        (graph([node("n", "", "a")], a={"size": 8, "variable": "gone"}), "unknown variable 'gone'"),
        (graph([node("n", "", "a b")], a={"size": 8, "variable": "b"}, b=8), "'b' is not a variable"),
        (graph([node("n", "w", "a", broadcast=True)], w=variable(1000), a=8), "differ in size"),
    ],
)
def test_refusals(store, document, cause):
    with pytest.raises(InputError, match=cause):
        planned(document, store=store)


def test_a_damaged_store_is_refused_by_its_own_name(store):
    store.write_text(store.read_text().replace("5120", "512"))
    with pytest.raises(InputError, match=r"store.json: the slots of 'w' and 'b' overlap"):
        planned(reading(w=variable(1000)), store=store)


def test_references_and_assign_chains_take_the_variables_address():
    nodes = [node("set", "w x", "a", op="Assign"), node("add", "a x", "b", op="AssignAdd"), node("cast", "b", "c")]
    plan = planned(
        graph(nodes, "x", "", x=8, w=variable(8), v=variable(8), a=64, b=64, c={"size": 64, "variable": "v"})
    )
    assert plan.address("a") == plan.address("b") == plan.address("w")
    assert (plan.address("c"), plan.peak) == (plan.address("v"), 512)


def test_an_assign_after_a_trans_chain_updates_the_copy():
    nodes = [node("trans", "w", "t", op="TransData"), node("set", "t x", "a", op="Assign"), node("use", "a")]
    plan = planned(graph(nodes, "x", x=8, w=variable(8), t=64, a=64))
    assert (plan.address("a"), life(plan, "t")) == (plan.address("t"), (0, 3))
    assert plan.address("t").space == "main"


def test_a_constant_can_live_in_the_store():
    plan = planned(reading(w=variable(1000), c=variable(8) | {"kind": "constant", "space": "variables"}))
    assert plan.address("c") == ("variables", 5120)


def test_each_broadcast_stages_its_variables_for_the_whole_run():
    nodes = [node("one", "w b", "w1 b1", broadcast=True), node("two", "w", broadcast=True), node("use", "w1")]
    plan = planned(graph(nodes, w=variable(1000), b=variable(8), w1=4032, b1=64))
    table = staging_table(plan)
    assert table[["variable", "node", "variable_offset"]].to_numpy().tolist() == [
        ["w", "one", 0],
        ["b", "one", 5120],
        ["w", "two", 0],
    ]
    assert table.offset[:2].tolist() == offsets(plan, "w1 b1") == [table.offset[0], table.offset[0] + 4096]
    assert life(plan, "w@two") == (0, 3)


def test_a_graph_may_use_a_variable_under_both_names_that_the_store_has_for_it(tmp_path):
    def using(**copy):
        w = {"kind": "variable", "shape": [16], "dtype": "float32"}
        return graph([node("f", "x w h", "y")], "x", "y", "generic", x=64, y=64, w=w, h=w | copy)

    (tmp_path / "store.json").write_text(store_text(planned(using(dtype="float16", source="w")).store))
    plan = planned(using(), store=tmp_path / "store.json")
    assert offsets(plan, "w h") == [0, 0]
    assert [fault.rule for fault in faults_after(plan)] == ["overlap"]  # only the store makes them one
