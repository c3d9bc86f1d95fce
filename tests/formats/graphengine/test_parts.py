"""The stored plan of a dynamic model: each static part has a memory of its own."""

import pytest

import engine
from engine.analysis.saving import saving_on_stored
from engine.base.errors import InputError
from tests.formats.graphengine.dumps import as_om, compressed, data, desc, dump, op, result, saved, with_tables
from workbench.cli import main

PARTITIONED = {"_dynamic_shape_partitioned": True}


def part(b_at=512, read_at=None):
    """Two chains that no tensor connects. `a` and `c` could share."""
    return [
        data("in", 0, output_i=[2048]),
        op("a", "F", "in", input_i=[2048], output_i=[0]),
        op("lone", "F", output_i=[1536]),
        op("b", "F", "a", input_i=[0], output_i=[b_at]),
        op("c", "F", "b", input_i=[b_at if read_at is None else read_at], output_i=[1024]),
        op("d", "F", "c", input_i=[1024], output_i=[2560], workspace=[512], workspace_bytes=[64]),
        result("d lone", [0, 1], input_i=[2560, 1536]),
    ]


def hybrid(first=None):
    """A static part, a dynamic one, and another static one."""
    running = {"attr": {"OwnerGraphIsUnknown": True}, "input_i": [0], "output_i": [0]}
    parts = {
        "first": first or part(),
        "middle": [
            data("in", 0, output_i=[0]),
            op("w", "Where", "in", [desc(-1)], **running),
            op("r", "F", "w", **running),
            result("r", [0]),
        ],
        "last": [data("in", 0, output_i=[0]), op("z", "F", "in", input_i=[0], output_i=[512]), result("z", [0])],
    }
    calls = [
        op("p", "PartitionedCall", "x", 2, subgraph_name=["first"], stream_id=-1),
        op("q", "PartitionedCall", "p", subgraph_name=["middle"], stream_id=-1),
        op("s", "PartitionedCall", "q", subgraph_name=["last"], stream_id=-1),
    ]
    return dump(data(), *calls, result("s p:1"), subgraphs=parts, graph_attr=PARTITIONED)


def model_defs(message, sizes, twice=False):
    """The root with every graph and the tables, and then each part with its size."""
    tables = {}, {}
    root = with_tables(compressed(message, tables), tables)
    parts = [dump(attr={"memory_size": sizes.get(each["name"], 0)}) | {"graph": [each]} for each in root["graph"][1:]]
    return root, *(map(compressed, parts) if twice else parts)


def peaks(plan):
    return [space.peak for name, space in plan.spaces.items() if name.startswith("main/")]


@pytest.mark.parametrize("form", ["binary", "json", "proto"])
def test_the_offsets_of_static_parts_are_shown_and_pass(tmp_path, form):
    model = engine.load(saved(tmp_path, hybrid(), form))
    stored, best = engine.verify(model), engine.plan(model)
    assert (peaks(stored), stored.faults, peaks(best)) == ([3072, 1024], (), [2560, 1024])
    assert (stored.address("c:0"), stored.address("in:0@part0")) == (("main/part0", 1024), ("main/part0", 2048))
    assert (saving_on_stored(best).size, best.ram.as_given) == (512, 3072)


@pytest.mark.parametrize(
    ("damage", "cause"), [({"b_at": 0}, "'b:0'"), ({"b_at": 1536}, "lone:0"), ({"read_at": 0}, "reads input 0 at 0")]
)
def test_a_fault_in_a_part_is_found(tmp_path, damage, cause):
    faults = engine.verify(engine.load(saved(tmp_path, hybrid(part(**damage))))).faults
    assert any(cause in fault.message for fault in faults)


@pytest.mark.parametrize("twice", [False, True])
def test_each_model_def_gives_the_size_of_its_part(tmp_path, twice):
    (tmp_path / "model.om").write_bytes(as_om(*model_defs(hybrid(), {"first": 4096, "last": 1024}, twice)))
    stored = engine.verify(engine.load(tmp_path / "model.om"))
    assert (stored.peak, peaks(stored), stored.faults) == (4096, [4096, 1024], ())


def test_a_part_may_not_pass_its_declared_size():
    (fault,) = engine.verify(engine.load(as_om(*model_defs(hybrid(), {"first": 2048}), bits=32))).faults
    assert "main/part0 reach byte 3,072, past the declared size of 2,048" in fault.message


def test_a_part_is_taken_from_its_own_model_def():
    root, *_ = model_defs(hybrid(), {})
    _, *parts = model_defs(hybrid(part(b_at=0)), {})
    assert engine.verify(engine.load(as_om(root, *parts))).faults


@pytest.mark.parametrize(("control", "names"), [("If", ["then", "else"]), ("While", ["cond", "body"])])
def test_a_static_subgraph_of_a_dynamic_op_is_a_part(tmp_path, control, names):
    def body(name):
        inner = op(name, "F", "in", input_i=[0], output_i=[512])
        return [data("in", 0, output_i=[0]), inner, result(name, [] if name == "cond" else [0], input_i=[512])]

    ops = [data(), op("run", control, "x", subgraph_name=names), result("run")]
    message = dump(*ops, subgraphs={name: body(name) for name in names}, graph_attr={"_graph_unknown_flag": True})
    stored = engine.verify(engine.load(saved(tmp_path, message)))
    assert (peaks(stored), stored.faults) == ([1024, 1024], ())


def test_offsets_for_only_some_static_ops_are_said_not_to_apply(tmp_path):
    message = hybrid()
    del message["graph"][3]["op"][1]["output_i"]
    model = engine.load(saved(tmp_path, message))
    assert len(engine.plan(model).program.parts) == 2
    with pytest.raises(InputError, match="does not apply: op 'z' is static, but lies in no part that has offsets"):
        engine.verify(model)


def test_in_a_static_model_an_unknown_shape_has_the_size_that_it_was_given(tmp_path):
    def model(size):
        marked = op("w", "Where", "x", [desc(-1, size=size)], attr={"_is_unknown_shape": True}, output_i=[512])
        return engine.load(saved(tmp_path, dump(data(output_i=[0]), marked, result("w"))))

    assert (engine.verify(model(2048)).peak, engine.plan(model(2048)).peak) == (2560, 2560)
    with pytest.raises(InputError, match="op 'w' has offsets, but the size"):
        engine.verify(model(0))


def test_the_address_of_a_variable_does_not_make_a_dynamic_graph_static(tmp_path):
    ops = [op("v", "Variable", output_i=[2**35]), op("w", "Unique", "v", [desc(-1, size=256)], output_i=[0])]
    assert engine.load(saved(tmp_path, dump(*ops))).content.tensors["w:0"].size is None


@pytest.mark.parametrize(
    ("kind", "second", "shown", "is_safe"),
    [("Variable", 1536, 1536, True), ("Variable", 0, 0, False), ("Constant", 0, 1536, True)],
)
def test_variables_are_shown_and_checked_but_constants_may_share(tmp_path, kind, second, shown, is_safe):
    base = 58 * 2**30
    ops = [op("u", kind, output_i=[base]), op("v", kind, output_i=[base + second]), op("f", "F", "u v", output_i=[0])]
    stored = engine.verify(engine.load(saved(tmp_path, dump(*ops))))
    assert (stored.address("v" if kind == "Variable" else "v:0").offset, not stored.faults) == (shown, is_safe)


def test_a_real_dynamic_dump_is_checked(public_data, capsys):
    path = public_data / "graphengine" / "ge_proto_dynamic_Build.txt"
    stored = engine.verify(engine.load(path))
    names = ("Variable", "ge_global_step", "GatherV2/axis:0", "GatherV2/indices:0")
    assert [stored.address(name).offset for name in names] == [1536, 3072, 4608, 6144]
    assert main(["check", str(path)]) == 0
    assert "no offsets" not in capsys.readouterr().out
