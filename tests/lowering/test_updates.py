import pytest

import engine
from engine import InputError
from engine.lowering.lower import lower
from tests.graphs import graph, node, planned

CONSTANT = {"size": 64, "kind": "constant"}
KEPT = {"size": 64, "keep": True}


def document(*nodes, outputs="y", **tensors):
    return graph(list(nodes), "x", outputs, "generic", **dict.fromkeys("xarvy", 64) | tensors)


def notes(*nodes, **keys):
    return lower(planned(document(*nodes, **keys)).program).notes


MAKE = node("make", "x", "a")
UPDATE = node("update", "a x", "r", op="ScatterAdd", alias={"r": "a"})
VIEW = node("view", "a", "v", op="Reshape", alias={"v": "a"})
USE = node("use", "r", "y")


@pytest.mark.parametrize(
    ("nodes", "tensors", "lost"),
    [
        ([node("update", "a x", "r", op="Assign")], {"a": CONSTANT}, "the constant 'a'"),
        ([VIEW, node("update", "v x", "r", op="Add", alias={"r": "v"})], {"a": CONSTANT}, "the constant 'a'"),
        ([MAKE, UPDATE], {"a": KEPT}, "the kept tensor 'a'"),
        ([MAKE, VIEW, UPDATE], {"v": KEPT}, "the kept tensor 'v'"),
        ([MAKE | {"keep": True}, UPDATE], {}, "the kept tensor 'a'"),
        ([node("update", "x", "r", op="Relu", alias={"r": "x"})], {"x": KEPT}, "the kept tensor 'x'"),
    ],
)
def test_nothing_may_write_over_a_constant_or_a_kept_tensor(nodes, tensors, lost):
    with pytest.raises(InputError, match=f"node 'update' writes 'r' over {lost}"):
        planned(document(*nodes, USE, **tensors))


WRITERS = """AssignVariableOp ScatterNdUpdate ResourceApplyAdam InplaceAdd InPlaceSub DYNAMIC_UPDATE_SLICE aten::add_
    aten::copy_ aten.index_put.default aten.mul.Tensor AddV2 Conv2D LEAKY_RELU Relu6 ReLU KVCacheUpdate"""
OTHERS = """Bitcast Slice StridedSlice aten::view aten::squeeze_ aten::t_ aten.expand.default Transpose Cast Dropout
    StopGradient ReadVariableOp UpdateState GetTupleElement Output Input Subview AddressOf Mystery my_op_ 模型"""


@pytest.mark.parametrize("tensor", [CONSTANT, KEPT])
def test_only_an_operator_that_is_known_to_write_is_refused(tensor):
    def with_alias_by(op):
        return [*([MAKE] if tensor is KEPT else []), node("n", "a", "r", op=op, alias={"r": "a"}), USE]

    for op in WRITERS.split():
        with pytest.raises(InputError, match="node 'n' writes 'r' over"):
            planned(document(*with_alias_by(op), a=tensor))
    for op in OTHERS.split():
        (note,) = notes(*with_alias_by(op), a=tensor)
        assert note.startswith("Node 'n' has 'r' on the bytes of the")


@pytest.mark.parametrize("tensor", [CONSTANT, KEPT])
def test_an_unknown_alias_gives_no_way_to_write_over_its_input(tensor, tmp_path):
    nodes = [*([MAKE] if tensor is KEPT else []), node("n", "a", "v", op="Bitcast", alias={"v": "a"})]
    with pytest.raises(InputError, match="node 'update' writes 'r' over"):
        planned(document(*nodes, node("update", "v x", "r", op="Assign"), USE, a=tensor))
    plan = planned(document(*nodes, node("relu", "v", "r", op="Relu"), USE, a=tensor), in_place=True)
    assert plan.address("a") == plan.address("v") != plan.address("r")
    (tmp_path / "plan.csv").write_text(engine.buffers_csv(plan))
    assert not engine.verify(plan.model, tmp_path / "plan.csv", plan.options).faults


def test_views_and_the_last_value_may_be_constant_or_kept():
    assert not notes(VIEW, node("use", "v", "y"), a=CONSTANT)
    assert not notes(UPDATE | {"view": True}, USE, a=CONSTANT)
    assert not notes(MAKE, UPDATE, USE, r=KEPT)


def test_a_piece_may_change_beside_a_kept_one():
    split = node("split", "x", "a v", virtual="split")
    assert not notes(split, node("update", "a", "r", alias={"r": "a"}), node("use", "r v", "y"), x=128, v=KEPT)


@pytest.mark.parametrize("kind", ["activation", "variable"])
def test_a_write_that_races_with_another_stream_is_noted_until_an_edge_orders_them(kind):
    made, read = [MAKE] * (kind == "activation"), node("read", "a", "y", stream=1)
    (note,) = notes(*made, read, UPDATE, a={"size": 64, "kind": kind})
    assert note.startswith("Node 'update' overwrites 'a' while node 'read' may be using it")
    assert not notes(*made, read, UPDATE | {"after": ["read"]}, a={"size": 64, "kind": kind})


def test_two_racing_writes_get_one_note():
    (note,) = notes(MAKE, UPDATE, node("other", "a", "v", alias={"v": "a"}, stream=1), node("use", "x", "y"))
    assert "'update'" in note
    assert "'other'" in note


def test_a_value_that_is_wanted_after_it_has_changed_is_noted():
    assert notes(MAKE, UPDATE, node("late", "a r", "y")) == (
        "Node 'late' reads 'a' after node 'update' has changed it.",
    )
    assert notes(MAKE, UPDATE, USE, outputs="a y") == (
        "Node 'update' changes graph output 'a' after it has been written.",
    )
