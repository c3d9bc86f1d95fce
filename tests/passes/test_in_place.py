import random

import pytest
from msgspec.structs import replace

import engine
from engine import InputError, Options
from engine.check.in_place import in_place_faults
from engine.ir.graph import Arrangement
from engine.passes.rewrite import with_kernels
from engine.planning.tasks.set_up import set_up
from engine.runtimes.in_place import OPERATORS
from tests.graphs import graph, model_of, node, offsets, planned, subgraph

K = 1024


def floats(*shape, dtype="float32", **keys):
    return {"shape": list(shape), "dtype": dtype, **keys}


def after_a(*nodes, outputs="y", target="generic", **tensors):
    """x -> a, and then these nodes. A tensor takes 1 KiB unless it is described."""
    nodes = [node("make", "x", "a"), *nodes]
    sizes = {name: floats(256) for each in nodes for name in each["inputs"] + each["outputs"]}
    return graph(nodes, "x", outputs, target, **sizes | {"x": 64} | tensors)


def shares(document, first="a", second="b", **options):
    plan = planned(document, "naive", in_place=True, **options)
    return plan.address(first) == plan.address(second)


RELU, LAST = node("use", "a", "b", op="Relu"), node("last", "b", "y")
ADD = node("use", "a w", "b", op="Add")
IN_A_LOOP = node("loop", "x", "y", copies=True, loop=[subgraph("body", "", "b", RELU)])

# In each of these, `use` must not put b on a.
UNSOUND = {
    "read later": after_a(RELU, node("last", "a b", "y")),
    "read later through a view": after_a(node("view", "a", "v", op="Reshape"), RELU, node("last", "v b", "y")),
    "viewed later": after_a(RELU, node("view", "a", "v", op="Reshape"), node("last", "v b", "y")),
    "read on another stream": after_a(node("other", "a", "c", stream=1), RELU, node("last", "b c", "y")),
    "a graph output": after_a(RELU, LAST, outputs="a y"),
    "a graph output through a view": after_a(node("view", "a", "v", op="Reshape"), RELU, LAST, outputs="v y"),
    "kept": after_a(RELU, LAST, a=floats(256, keep=True)),
    "pinned": after_a(RELU, LAST, a=floats(256, offset=4 * K)),
    "outside a loop": after_a(IN_A_LOOP, b=floats(256)),
    "broadcast": after_a(ADD, LAST, a=floats(1), w=floats(256, kind="constant")),
    "other elements": after_a(node("use", "a", "b", op="Cast"), LAST, b=floats(512, dtype="float16")),
    "of varying size": after_a(RELU, LAST, a=floats(256, max_size=K)),
    "not the data input": after_a(node("use", "w a", "b", op="PRelu"), LAST, w=floats(256, kind="constant")),
    "also another input": after_a(node("use", "a a", "b", op="Pow"), LAST),
    "not in the table": after_a(node("use", "a", "b", op="Conv"), LAST),
    "stateful": after_a(node("use", "a", "b", op="Relu", stateful=True), LAST),
    "atomic": after_a(node("use", "a", "b", op="Relu", atomic_outputs=["b"]), LAST),
    "a constant": graph([RELU, LAST], "", "y", "generic", a=floats(256, kind="constant"), b=K, y=K),
    "a variable": graph([RELU, LAST], "", "y", "generic", a=floats(256, kind="variable"), b=K, y=K),
    "the caller's": graph([RELU, LAST], "a", "y", "generic", a=floats(256, external=True), b=K, y=K),
    "zero-copy": graph([RELU, LAST], "a", "y", "ascend", a=K, b=K, y=K),
}


def objections(document, **changes):
    """What the checker says if these nodes get these keys."""
    given = set_up(model_of(document), Options()).subject
    changed = {name: replace(given.steps[given.step_of[name]].node, **keys) for name, keys in changes.items()}
    return list(in_place_faults(given, with_kernels(given, changed), OPERATORS))


def test_a_chain_of_views_and_elementwise_operators_needs_one_buffer():
    document = after_a(
        RELU, node("view", "b", "c", op="Reshape"), node("square", "c c", "y", op="Mul"), c=floats(16, 16)
    )
    plan = planned(document, in_place=True)
    assert (planned(document).peak, plan.peak, plan.optimal) == (2 * K, K + 64, True)
    assert len(set(offsets(plan, "a b c y"))) == 1


def test_a_view_may_have_other_readers():
    assert shares(after_a(node("view", "a", "b", op="Reshape"), node("last", "a b", "y")))


def test_the_input_that_is_dead_is_the_one_overwritten():
    document = after_a(node("more", "x", "c"), node("use", "a c", "b", op="Add"), node("last", "a b", "y"))
    assert shares(document, "c", "b")


def test_a_reader_on_another_stream_that_has_ended_is_no_obstacle():
    assert shares(after_a(node("other", "a", "c", stream=1), RELU | {"after": ["other"]}, node("last", "b c", "y")))


@pytest.mark.parametrize("case", UNSOUND)
def test_the_lever_leaves_an_unsound_overwrite_alone_and_the_checker_refuses_it(case):
    assert not shares(UNSOUND[case])
    views = {"view": {"alias": {"v": "a"}}} if "view" in case else {}
    (fault, *_) = objections(UNSOUND[case], use={"alias": {"b": "a"}}, **views)
    assert "node 'use' cannot work in place" in fault.message


def test_the_table_can_be_extended_and_cut():
    assert shares(UNSOUND["not in the table"], in_place_ops={"Conv": "elementwise"})
    assert not shares(after_a(RELU, LAST), in_place_ops={"Relu": "none"})
    with pytest.raises(InputError, match="did you mean 'view'"):
        shares(after_a(RELU, LAST), in_place_ops={"Conv": "veiw"})


def test_tflite_micro_gets_only_what_its_kernels_allow():
    squeeze = node("view", "a", "b", op="SQUEEZE")
    assert shares(after_a(squeeze, LAST))
    assert not shares(after_a(squeeze, LAST, target="tflm"))


def joining(a, c, b, *later):
    nodes = node("more", "x", "c"), node("use", "a c", "b", op="Concat"), *(later or [LAST])
    return after_a(*nodes, a=floats(*a), c=floats(*c), b=floats(*b), y=64)


def test_contiguous_pieces_are_written_straight_into_a_concat():
    plan = planned(joining((1, 4, 64), (1, 2, 64), (1, 6, 64)), in_place=True)
    a, c, b = offsets(plan, "a c b")
    assert (a, c, plan.peak) == (b, b + K, 1536 + 64)


@pytest.mark.parametrize(
    "document",
    [
        joining((2, 128), (2, 128), (2, 256)),
        joining((10,), (246,), (256,)),
        joining((256,), (256,), (512,), node("relu", "b", "d", op="Relu"), node("last", "a d", "y")),
    ],
    ids=["interleaved", "misaligned", "overwritten while a piece is needed"],
)
def test_an_unsound_concat_is_left_alone_and_refused(document):
    document["tensors"]["d"] = floats(512)
    assert not shares(document)
    overwrite = {"relu": {"alias": {"d": "b"}}} if len(document["nodes"]) > 4 else {}
    assert objections(document, use={"arrangement": Arrangement(virtual="concat", axis=0)}, **overwrite)


def test_a_concat_that_would_raise_the_peak_copies():
    document = joining((16,), (256,), (272,))
    document["nodes"].insert(1, node("busy", "x", "", workspaces=[10 * K]))
    plan = planned(document, in_place=True)
    assert plan.peak == planned(document).peak
    assert plan.address("a") != plan.address("b")


def test_check_reads_the_uses_from_the_offsets_and_only_with_the_flag(tmp_path):
    model = model_of(after_a(node("more", "x", "c"), node("use", "a c", "y", op="Add")))
    for source in (K, 2 * K):
        (tmp_path / "plan.csv").write_text(f"id,offset\nx,0\na,{K}\nc,{2 * K}\ny,{source}\n")
        assert not engine.verify(model, tmp_path / "plan.csv", Options(in_place=True)).faults
        assert engine.verify(model, tmp_path / "plan.csv").faults[0].rule == "overlap"


def test_check_accepts_no_addresses_that_change_a_result(tmp_path):
    """Tensors are thrown onto a few slots. Run on values, every plan that passes must compute what the graph says."""
    accepted = 0
    for seed in range(400):
        rng = random.Random(seed)
        nodes, names = [], ["x"]
        for index in range(4):
            op = rng.choice(["Reshape", "Relu", "Add", "Conv"])
            nodes.append(node(f"n{index}", " ".join(rng.choices(names[-2:], k=1 + (op == "Add"))), f"t{index}", op=op))
            names.append(f"t{index}")
        slot = {name: 64 * rng.randrange(3) for name in names}
        (tmp_path / "plan.csv").write_text("id,offset\n" + "".join(f"{name},{at}\n" for name, at in slot.items()))
        model = model_of(graph(nodes, "x", "t3", "generic", **dict.fromkeys(names, 64)))
        if engine.verify(model, tmp_path / "plan.csv", Options(in_place=True)).faults:
            continue
        accepted += 1
        memory, truth = {slot["x"]: "x"}, {"x": "x"}
        for each in nodes:
            (output,), inputs = each["outputs"], each["inputs"]
            assert [memory[slot[name]] for name in inputs] == [truth[name] for name in inputs], seed
            assert each["op"] != "Conv" or slot[inputs[0]] != slot[output]
            memory[slot[output]] = truth[output] = truth[inputs[0]] if each["op"] == "Reshape" else output
    assert accepted > 50
