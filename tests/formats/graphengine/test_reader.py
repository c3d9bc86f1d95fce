"""The forms of a dump, their stored plans, and damaged files."""

import json
import random

import pytest

import engine
from engine.base.errors import InputError
from engine.formats.graphengine.reader import read_json, read_text
from engine.ir.model import Address, Sizes
from engine.ir.source import read_source
from tests.formats.graphengine.dumps import FORMS, as_onnx_text, as_text, data, desc, dump, op, reading, result, saved

PUBLIC = {"tdnn": 11083264, "nms_submodel": 3048448}


def compiled(b_at=1024, read_at=None, cleaned_from=0, **a_fields):
    """x -> a (atomic) -> b -> y, as a build leaves it."""
    ranges = {"automic_add_addr_start": [cleaned_from], "automic_add_mem_size": [1024]}
    atomic = {"is_atomic_node": True, "atomic_output_index": [0]} | a_fields.pop("attr", {})
    return dump(
        data(output_i=[2048]),
        op("w", "Const", output_i=[0]),
        op("clean", "AtomicAddrClean", out=0, attr=ranges),
        op("a", "F", "x w - ^clean", attr=atomic, input_i=[2048, 512], output_i=[0], **a_fields),
        op("b", "F", "a", input_i=[0], output_i=[b_at]),
        op("y", "F", "b", input_i=[b_at if read_at is None else read_at], output_i=[2560]),
        result("y", input_i=[2560]),
        attr={"memory_size": 3072},
    )


def verified(folder, message, form="json"):
    return engine.verify(engine.load(saved(folder, message, form)), None)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_graph_and_offsets(tmp_path, form):
    message = compiled(workspace=[512], workspace_bytes=[100])
    graph, stored, *_ = reading(tmp_path, message, form)
    assert graph == reading(tmp_path, message, "json").content
    offsets = {"x:0": 2048, "a:0": 0, "b:0": 1024, "y:0": 2560, "a:workspace0": 512}
    assert stored.addresses == {name: Address("main", offset) for name, offset in offsets.items()}
    assert not verified(tmp_path, message, form).faults


def test_the_stored_peak_is_the_declared_one(tmp_path):
    assert verified(tmp_path, compiled() | {"attr": dump(attr={"memory_size": 8192})["attr"]}).peak == 8192


@pytest.mark.parametrize(
    ("damage", "cause"),
    [({"b_at": 0}, "'b:0'"), ({"read_at": 1536}, "reads input 0 at 1,536"), ({"cleaned_from": 512}, "in no range")],
)
def test_a_damaged_stored_plan_fails(tmp_path, damage, cause):
    assert any(cause in fault.message for fault in verified(tmp_path, compiled(**damage)).faults)


def test_a_dump_from_before_assignment_has_no_stored_plan(tmp_path):
    assert reading(tmp_path, dump(data(), op("f", "F", "x"), result("f"))).stored is None


@pytest.mark.parametrize("form", FORMS)
def test_only_the_json_form_is_said_to_lack_workspaces(tmp_path, form):
    def says_so(**fields):
        _, stored, not_counted, *_ = reading(tmp_path, compiled(**fields), form)
        return ["orkspaces" in " ".join(sentences) for sentences in (not_counted, stored.notes, [stored.caveat])]

    assert says_so() == [form == "json"] * 3
    assert says_so(workspace=[512], workspace_bytes=[100]) == [False] * 3


def test_a_graph_from_before_assignment_may_yet_get_workspaces(tmp_path):
    assert "may yet get workspaces" in reading(tmp_path, dump(data(), op("f", "F", "x"), result("f"))).not_counted[0]


def test_an_atomic_workspace_is_found_in_its_clean_range(tmp_path):
    plan = verified(tmp_path, compiled(attr={"sub_node_workspace_info": {"a": [0, 96]}}))
    assert (plan.address("a:workspace0"), plan.faults) == (Address("main", 512), ())
    assert any("no offsets" in note for note in plan.notes)


def test_text_skips_weights_and_fields_of_later_releases(tmp_path):
    weights = (
        r'attr { key: "value" value { t { desc { dtype: DT_NEW } data: "\000\377}{" } } } novelty: [1, 2] type: "Const"'
    )
    (tmp_path / "dump.txt").write_text("\ufeff" + as_text(compiled()).replace('type: "Const"', weights), newline="\r\n")
    assert read_text(read_source(tmp_path / "dump.txt"), Sizes()).content == reading(tmp_path, compiled()).content


def test_the_onnx_form_shows_reuse_only_by_its_offsets(tmp_path):
    message = dump(
        op("a", "F", output_i=[512]), op("b", "F", "a", [desc(reuse_input=True)], input_i=[512], output_i=[512])
    )
    graph, _, not_counted, *_ = reading(tmp_path, message, "onnx")
    assert graph.nodes[1].alias == {"b:0": "a:0"}
    assert "reuse an input" in not_counted[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no graph with ops"),
        ("Dear reader, this is a letter.", "line 1: not a whole GraphEngine text dump"),
        (as_text(compiled())[:700], "not a whole GraphEngine text dump"),
        ('graph { op { name: "f" output_desc { dtype: DT_NEW } } }', "DT_NEW"),
        ("x {" * 5000, "the file ends too early"),
        ('graph { node { name: "n" op_type: "Relu" } }', "no GraphEngine dump"),
        ('graph { node { name: "n" op_type: "ge:Relu" } }', "DUMP_GE_GRAPH=1 or 2"),
        ('graph { node { name: "then" op_type: "subgraph" } }', "does not say which op runs it"),
        (as_onnx_text(dump(op("v", "Variable")), strings=False), "only with DUMP_GE_GRAPH=1"),
        (as_onnx_text(dump(op("r", "F", attr={"reference": True}))), "does not name its outputs"),
    ],
    ids=lambda value: value[:24],
)
def test_unusable_text_is_refused(tmp_path, text, cause):
    (tmp_path / "dump.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_text(read_source(tmp_path / "dump.txt"), Sizes())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(compiled())[:300], "truncated"),
        ('{"graph": [{"op": [{"id": "x"}]}]}', r"op\[0\].id"),
        ("{}", "no graph"),
    ],
    ids=["cut", "type", "empty"],
)
def test_unusable_json_is_refused(tmp_path, text, cause):
    (tmp_path / "dump.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_json(read_source(tmp_path / "dump.json"), Sizes())


def damaged(message, generator):
    """A copy in which one value is removed, or replaced by another from the dump or by an extreme one."""
    message = json.loads(json.dumps(message))
    places, waiting = [], [message]
    while waiting:
        holder = waiting.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            waiting += [holder[key]] if isinstance(holder[key], dict | list) else []
    holder, key = generator.choice(places)
    alike = [other[at] for other, at in places if type(other[at]) is type(holder[key])]
    extremes = {int: [-1, -3, 1, 2**62, 2**70], str: ["", ":", "x:-1"]}.get(type(holder[key]), [])
    if generator.random() < 0.3:
        del holder[key]
    else:
        holder[key] = json.loads(
            json.dumps(generator.choice(extremes if extremes and generator.random() < 0.5 else alike))
        )
    return message


def test_damaged_dumps_are_planned_or_refused(tmp_path):
    generator, refused = random.Random(0), 0
    original = compiled(workspace=[512], workspace_bytes=[100])
    for trial in range(400):
        try:
            model = engine.load(saved(tmp_path, damaged(original, generator), "json" if trial % 4 else "proto"))
            engine.plan(model, engine.Options(strategy="naive"))
            if model.stored:
                engine.verify(model, None)
        except InputError:
            refused += 1
    assert 0 < refused < 400


@pytest.mark.parametrize("name", PUBLIC)
def test_public_dumps_verify_and_plan_within_their_stored_size(public_data, name):
    model = engine.load(public_data / "graphengine" / f"{name}.om.json")
    stored, plan = engine.verify(model, None), engine.plan(model)
    assert (stored.peak, stored.faults) == (PUBLIC[name], ())
    assert plan.peak <= min(PUBLIC[name], 1.01 * plan.lower_bound)
    assert any("Workspaces are not in the file" in sentence for sentence in plan.not_counted)


def test_a_public_dump_reads_the_same_when_written_as_text(public_data, tmp_path):
    path = public_data / "graphengine" / "nms_submodel.om.json"
    text, given = reading(tmp_path, json.loads(path.read_text())), read_json(read_source(path), Sizes())
    assert (text.content, text.stored.addresses) == (given.content, given.stored.addresses)


def test_priority_gives_every_offset_of_a_real_plan_of_2020(public_data):
    model = engine.load(public_data / "graphengine" / "ge_proto_resnet50_Build.txt")
    plan = engine.plan(model, engine.Options(strategy="priority"))
    assert len(model.stored.addresses.keys() - model.content.inputs) == 60
    assert {name: plan.address(name) for name in model.stored.addresses} == model.stored.addresses
    assert (plan.peak, plan.not_counted, engine.verify(model).faults) == (4_523_008, (), ())


def test_a_workspace_of_the_session_lies_outside_the_arena(tmp_path):
    message = compiled(workspace=[0], workspace_bytes=[100], attr={"_workspace_memory_no_reuse_scope": [1]})
    plan = verified(tmp_path, message, "binary")
    assert (plan.address("a:workspace0"), plan.faults) == (Address("session", 0), ())
