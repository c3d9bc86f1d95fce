import pytest

from engine.deploy.tflite.ends_process import differing_outputs
from engine.formats.tflite.editor import write_file
from engine.formats.tflite.ends import EndsEditor, ends_of
from engine.formats.tflite.file import read_file
from tests.codegen.drafts import RandomDraft
from tests.formats.tflite.float_ends import classifier, dequantized, quantized

SHAPE = (1, 6)


def edited(file):
    """The ends and the operators that are left. The two files must agree when they run."""
    editor = EndsEditor(file)
    content = write_file(editor.edited())
    assert differing_outputs(write_file(file), content, editor.ends, 2**22, 3, 0) == []
    new = read_file(content)
    for said, found in zip(editor.ends, ends_of(new), strict=True):
        assert [each[1:5] for each in said] == [each[1:5] for each in found]
    return editor.ends, [each.op for each in new.subgraphs[0].operators]


def with_outputs(d, *outputs):
    file = d.file()
    numbers = {tensor.name: number for number, tensor in enumerate(file.tensors)}
    main = file.subgraphs[0]._replace(outputs=tuple(numbers[d.tensors[each].name] for each in outputs))
    return file._replace(subgraphs=(main, *file.subgraphs[1:]))


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_the_conversions_go_and_the_ends_keep_their_names(dtype):
    file = read_file(classifier(dtype))
    ends, operators = edited(file)
    assert operators == [each.op for each in file.subgraphs[0].operators[1:-1]]
    assert [(each.was, each.dtype) for each in ends.changed] == [("float32", dtype)] * 2
    names = [[each.name for side in ends_of(one) for each in side] for one in (file, EndsEditor(file).edited())]
    assert names[0] == names[1]


def test_several_quantizations_of_an_input_merge_only_if_they_are_alike():
    d = RandomDraft()
    alike, unlike, mixed = (d.input(SHAPE, "float32") for _ in range(3))
    for source, scales in ((alike, (0.25, 0.25)), (unlike, (0.25, 0.5)), (mixed, (0.25,))):
        for scale in scales:
            d.dense(d.result("QUANTIZE", [source], SHAPE, "int8", scale), 2)
    d.result("ABS", [mixed], SHAPE, "float32")
    ends, operators = edited(d.file())
    assert [each.reason for each in ends.inputs] == ["", "it is quantised in several ways", "ABS reads it"]
    assert ends.outputs[-1].reason == "ABS makes it" and operators.count("QUANTIZE") == 3


@pytest.mark.parametrize(("scale", "zero", "is_dropped"), [(0.25, -28, True), (0.25, -27, False), (0.5, -28, False)])
def test_a_uint8_input_changes_only_where_that_is_a_subtraction(scale, zero, is_dropped):
    d = RandomDraft()
    d.dense(d.result("QUANTIZE", [d.input(SHAPE, "uint8", scale=0.25, zero=100)], SHAPE, "int8", scale, zero), 2)
    ends, operators = edited(d.file())
    assert ("QUANTIZE" not in operators, "q = u - 128" in next(ends.instructions())[1]) == (is_dropped, is_dropped)


def test_a_dequantize_stays_for_the_operators_that_read_it():
    d = RandomDraft()
    real = dequantized(d, d.dense(d.new_input(SHAPE, "int8"), 6))
    ends, operators = edited(with_outputs(d, real, d.result("ABS", [real], SHAPE, "float32")))
    assert [each.dtype for each in ends.outputs] == ["int8", "float32"]
    assert operators == ["FULLY_CONNECTED", "DEQUANTIZE", "ABS"]


def test_one_tensor_may_stand_for_several_ends():
    d = RandomDraft()
    source = d.input(SHAPE, "float32")
    first, second = (d.result("QUANTIZE", [source], SHAPE, "int8", 0.25) for _ in range(2))
    made = d.dense(first, 6)
    outputs = dequantized(d, second), second, made, dequantized(d, made), dequantized(d, made)
    ends, operators = edited(with_outputs(d, *outputs, outputs[-1]))
    assert {each.dtype for each in ends.outputs} == {"int8"} and operators == ["FULLY_CONNECTED"]


def test_ends_that_cannot_change_say_why():
    d = RandomDraft()
    idle, shown = d.input(SHAPE, "float32"), d.input(SHAPE, "float32")
    d.result("QUANTIZE", [d.input(SHAPE, "float32")], SHAPE, "int8", float("nan"))
    outputs = shown, quantized(d, shown), dequantized(d, d.new_constant(SHAPE, "int8"))
    ends = EndsEditor(with_outputs(d, *outputs)).ends
    assert not ends.changed and d.tensors[idle].name == ends.inputs[0].name
    assert [text for _, text in ends.instructions() if "float" in text] == [
        "stays float32, as nothing reads it",
        "stays float32, as it is more than an input",
        "stays float32, as its QUANTIZE is not a plain one from float32 to 8 or 16 bits",
        "stays float32, as it is not the result of one operator",
        "stays float32, as its DEQUANTIZE is not a plain one from 8 or 16 bits to float32",
    ]


def test_signatures_follow_and_other_subgraphs_stay():
    d = RandomDraft()
    dequantized(d, d.dense(quantized(d, d.input(SHAPE, "float32")), 2))
    d.subgraph(lambda: [dequantized(d, quantized(d, d.input(SHAPE, "float32")))])
    file = d.file()

    def signature(index, subgraph):
        sides = {"inputs": subgraph.inputs, "outputs": subgraph.outputs}
        named = {side: [{"name": side, "tensor_index": own[0] - subgraph.first_tensor}] for side, own in sides.items()}
        return named | {"signature_key": f"key{index}", "subgraph_index": index}

    def signatures(one):
        return [signature(*each) for each in enumerate(one.subgraphs)]

    file = file._replace(rest={"signature_defs": signatures(file)}, metadata={"note": b"kept"})
    new = read_file(write_file(EndsEditor(file).edited()))
    for found, due in zip(new.rest["signature_defs"], signatures(new), strict=True):
        assert all(list(found[side]) == due[side] for side in ("inputs", "outputs"))
    assert [len(each.operators) for each in new.subgraphs] == [1, 2] and new.metadata == {"note": b"kept"}
