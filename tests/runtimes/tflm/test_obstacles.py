"""A model that cannot run gets every obstacle at once, with its cause and its cure."""

import pytest

from engine.formats.tflite.editor import write_file
from engine.formats.tflite.file import FileOperator
from engine.runtimes.tflm.preparation import prepare
from tests.runtimes.tflm import generate
from tests.runtimes.tflm.draft import Draft
from tests.runtimes.tflm.examples import conv, one
from tests.runtimes.tflm.limits import changed
from workbench.cli import main


def in_uint8(file):
    return file._replace(tensors=tuple(t._replace(dtype="uint8") if t.dtype == "int8" else t for t in file.tensors))


def in_float16():
    d = Draft()
    weights = d.result("DEQUANTIZE", [d.tensor((4,), "float16", data=bytes(8))], (4,), "float32")
    d.result("ADD", [d.input((4,), "float32"), weights], (4,), "float32")
    return d.file()


def with_open_batch(file):
    tensors = (t._replace(shape_signature=(-1, *t.shape[1:])) if t.data is None else t for t in file.tensors)
    return file._replace(tensors=tuple(tensors))


def test_each_cause_is_told_once_with_all_that_it_stops():
    d = Draft()
    for op in ("RELU", "TANH", "RELU"):
        d.result(op, [d.input((4,), "uint8", scale=0.1)], (4,), "uint8", 0.1)
    d.result(
        "FULLY_CONNECTED", [d.input((1, 4), "float32"), d.tensor((2, 4), "int8", data=bytes(8))], (1, 2), "float32"
    )
    d.result("DEQUANTIZE", [d.tensor((4,), "float16", data=bytes(8))], (4,), "float32")
    d.result("DENSIFY", [d.tensor((4,), "float32", data=bytes(16))], (4,), "float32")
    for op in ("FlexErf", "FlexTensorListStack"):
        d.operators.append(FileOperator(op, (d.input((4,), "float32"),), (d.tensor((4,), "float32"),), is_custom=True))
    failure = prepare(d.file()).failure
    assert "stops RELU (operator 0, and 1 more), TANH (operator 1). Convert the float model" in failure
    once = "uint8 quantization", "dynamic-range", "float16 quantization", "EXPERIMENTAL_SPARSITY", "FlexErf", "unroll"
    assert [failure.count(words) for words in once] == [1] * len(once)


@pytest.mark.parametrize("op", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "SVDF"])
def test_any_layer_shows_the_kind_of_quantization_and_nothing_else(op):
    file = generate.single(op, "int8", 0)
    ends = {*file.subgraphs[0].inputs, *file.subgraphs[0].outputs}
    tensors = (t._replace(dtype="float32", quantization=None) if i in ends else t for i, t in enumerate(file.tensors))
    for kind, model in {"uint8": in_uint8(file), "dynamic-range": file._replace(tensors=tuple(tensors))}.items():
        failure = prepare(model).failure
        assert failure.startswith(f"The model has {kind} quantization") and failure.endswith("supported_ops.")


def test_the_quantization_hides_no_second_obstacle_of_the_same_operator():
    stale = with_open_batch(changed(conv((1, 8, 8, 4), (3, 3)), 0, shape=(2, 8, 8, 4)))
    failure = prepare(in_uint8(stale)).failure
    assert all(words in failure for words in ("uint8 quantization", "an open batch, [?, 8, 8, 4]", "batch_size of 1"))
    assert "gives the shape" in prepare(one("EXP", (2, 4), result=(1, 4))).failure


def test_uint8_is_not_blamed_where_the_kernel_takes_it():
    d = Draft()
    d.result("DEQUANTIZE", [d.input((2, 4), "uint8", scale=0.1)], (1, 4), "float32")
    assert prepare(d.file()).failure.startswith("DEQUANTIZE (operator 0) gives the shape [2, 4]")


def test_a_missing_kernel_that_only_computes_a_shape_is_cured_by_fixing_the_batch():
    d = Draft()
    x = d.input((1, 4), "float32")
    d.result("REDUCE_PROD", [d.result("SHAPE", [x], (2,), "int32"), d.ints([0])], (), "int32")
    d.result("SIGN", [x], (1, 4), "float32")
    by_batch, _, rest = prepare(with_open_batch(d.file())).failure.partition("has no None.")
    assert "REDUCE_PROD (operator 1) has no kernel in TFLite Micro. Convert" in by_batch and "SIGN" not in by_batch
    assert rest.startswith(" SIGN (operator 2) has no kernel in TFLite Micro; replace it")
    assert "batch" not in prepare(d.file()).failure


def test_no_obstacle_is_left_out_of_a_long_list():
    d, ops = (
        Draft(),
        [
            "EXP",
            "LOG",
            "SIN",
            "COS",
            "SQRT",
            "CEIL",
            "FLOOR",
            "ROUND",
            "NEG",
            "LOGICAL_NOT",
            "SOFTMAX",
            "ELU",
            "GELU",
            "FILL",
            "PAD",
        ],
    )
    for op in ops:
        d.result(op, [d.input((4,), "int64")], (4,), "int64")
    failure = prepare(d.file()).failure
    assert all(f"{op} (operator {position})" in failure for position, op in enumerate(ops))


@pytest.mark.parametrize("command", ["plan", "embed -o out.tflite", "shrink -o out.tflite"])
def test_compiling_is_offered_only_where_it_works(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    d = Draft()
    d.operators.append(
        FileOperator("FlexErf", (d.input((4,), "float32"),), (d.tensor((4,), "float32"),), is_custom=True)
    )
    for file, can_compile in ((one("RELU"), None), (d.file(), False), (in_float16(), True)):
        (tmp_path / "m.tflite").write_bytes(write_file(file))
        name, *options = command.split()
        assert main([name, "m.tflite", *options]) == (0 if can_compile is None else 1)
        assert ("memplan compile can run it" in capsys.readouterr().out) == bool(can_compile)
        assert (main(["compile", "m.tflite", "-o", "out.c"]) == 0) == (can_compile is not False)
