"""Compressed attributes, and those that stand for a descriptor's fields."""

import msgspec
import pytest

import engine
from engine.base.errors import InputError
from engine.formats.graphengine.binary_form import decode
from tests.formats.graphengine.dumps import FORMS, attrs, compressed, data, desc, dump, op, reading, result, saved

WITH_TABLES = [form for form in FORMS if form != "onnx"]


def model(outputs=1):
    """Its rules hang on flags, strings and lists of both, under names whose codes have one digit and two."""
    filler = {f"unread{index}": index for index in range(140)}
    in_place = {"reference": True, "_input_name_key": ["v"], "_input_name_value": [0]}
    return dump(
        data(attr={"_batch_label": "Batch_0"}),
        op(
            "a", "F", "x", [desc(attr={"_tensor_memory_type": 17})] * outputs, attr={"_batch_label": "Batch_1"} | filler
        ),
        op("b", "F", "a", attr=in_place | {"_output_name_key": ["v"], "_output_name_value": [0]}),
        op("c", "F", "x", attr={"no_reuse_mem_flag": True}),
        result("c"),
    )


@pytest.mark.parametrize("form", WITH_TABLES)
def test_a_compressed_model_reads_like_a_plain_one(tmp_path, form):
    graph = reading(tmp_path, compressed(model()), form).content
    a, b, c = graph.nodes
    assert (a.batch, graph.tensors["a:0"].space, b.alias, c.keep) == ("Batch_1", "p2p", {"b:0": "a:0"}, True)
    assert graph == reading(tmp_path, model(), form).content


@pytest.mark.parametrize("form", FORMS)
def test_a_dump_without_the_tables_is_refused(tmp_path, form):
    with pytest.raises(InputError, match=r"op 'x': .* compressed, and the file lacks their table"):
        reading(tmp_path, compressed(model(), ({}, {})), form)


@pytest.mark.parametrize("outputs", [1, 20])
def test_the_onnx_form_is_refused_for_a_compressed_descriptor_too(tmp_path, outputs):
    message = dump(op("a", "F", out=[desc(attr={"_tensor_memory_type": 17})] * outputs))
    with pytest.raises(InputError, match="lacks their table"):
        reading(tmp_path, compressed(message), "onnx")


@pytest.mark.parametrize("form", WITH_TABLES)
@pytest.mark.parametrize(
    ("attribute", "tables", "cause"),
    [
        ({"\0\x02": 0}, {}, "is not in attr_name_enum"),
        ({"\0": 0}, {}, "is not in attr_name_enum"),
        ({"\0\x01": 1}, {}, "value of 'label' is not in attr_value_enum"),
        ({"\0\x01": [0, -1]}, {}, "is not in attr_value_enum"),
        ({"\0\x01": True}, {}, "is not in attr_value_enum"),
        ({}, {"attrs_use_string_value": [True, True]}, "differ in length"),
        ({}, {"om_compress_version": 2}, "method 2"),
    ],
)
def test_a_code_without_a_meaning_is_refused(tmp_path, form, attribute, tables, cause):
    sound = {"attr_name_enum": ["label"], "attr_value_enum": ["one"], "attrs_use_string_value": [True]}
    with pytest.raises(InputError, match=cause):
        reading(tmp_path, dump(op("f", "F", attr=attribute), attr=sound | tables), form)


@pytest.mark.parametrize("form", FORMS)
def test_older_releases_keep_sizes_and_reuse_in_attributes(tmp_path, form):
    older = desc() | {"attr": attrs({"size": 4096, "reuse_input": True, "reuse_input_index": 1})}
    graph = reading(tmp_path, dump(op("a", "F"), op("b", "F"), op("c", "F", "a b", [older])), form).content
    assert (graph.tensors["c:0"].size, graph.nodes[2].alias) == (4096, {"c:0": "b:0"})


@pytest.mark.parametrize("form", ["proto", "json"])
def test_a_real_compressed_model_reads_the_same_in_the_other_forms(public_data, tmp_path, form):
    path = public_data / "graphengine" / "nanotrack_head.om"
    (message,) = msgspec.to_builtins(decode(path.read_bytes()))
    written = engine.load(saved(tmp_path, message, form))
    assert written.content == engine.load(path).content
    assert (engine.verify(written).faults, engine.plan(written).peak) == ((), 529_920)
