import struct

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from engine.formats.tflite.file import FileOperator, Quantization
from engine.formats.tflite.mediapipe import TRANSPOSED_CONVOLUTION
from tests.codegen.drafts import ACTIVATIONS, RELU6, RELU_N1_TO_1, SAME, TYPES, VALID, RandomDraft, positions
from tests.codegen.running import assert_exact, outputs_of, plan_of, refusal


def form(d, dtype, narrow_bias=False):
    return {
        "activation": d.pick(0, *ACTIVATIONS),
        "bias": d.pick(True, True, False, "int32" if narrow_bias and dtype == "int16" else True),
        "per_channel": d.pick(True, True, False),
    }


def window(d, image):
    taps, strides, dilations = d.pair(1, 4), d.pair(1, 3), d.pick((1, 1), d.pair(1, 4))
    fits = min(positions(d.shape_of(image)[1:3], taps, strides, dilations, VALID)) > 0
    return {"taps": taps, "strides": strides, "dilations": dilations, "padding": d.pick(SAME, VALID if fits else SAME)}


def convolutions(d, dtype):
    for _ in range(24):
        groups = d.pick(1, 1, 1, 2, 3)
        image = d.image(dtype, channels=groups * d.pick(1, 2, 5))
        narrow = {"weight_type": d.pick("int8", "int8", "int4")} if dtype == "int8" else {}
        d.conv(image, groups * d.pick(1, 3, 8, 11), groups=groups, **window(d, image), **form(d, dtype, True), **narrow)


def depthwise_convolutions(d, dtype):
    for _ in range(24):
        image = d.image(dtype)
        narrow = {"weight_type": d.pick("int8", "int8", "int4")} if dtype == "int8" else {}
        d.depthwise(image, d.pick(1, 1, 2, 11), **window(d, image), **form(d, dtype), **narrow)


def transposed_convolutions(d, dtype):
    for _ in range(24):
        strides = d.pair(1, 4)
        extra = [d.between(0, stride - 1) for stride in strides]
        shape = d.pick(1, 3, 10), d.pair(1, 5), strides, d.pick(SAME, VALID), extra
        d.transposed(d.image(dtype, most=5), *shape, **form(d, dtype))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("fill", [convolutions, depthwise_convolutions, transposed_convolutions])
def test_every_form_is_exact(fill, dtype):
    d = RandomDraft()
    fill(d, dtype)
    assert_exact(d.file())


@pytest.mark.parametrize(("shape", "dtype"), [((2, 30, 5, 2), "int8"), ((1, 1, 90, 2), "int16")])
def test_convolutions_pass_their_rows_through_rings(shape, dtype):
    d = RandomDraft()
    wide = d.depthwise(d.conv(d.new_input(shape, dtype), 32), dilations=(2, 2))
    taps, strides = ((1, 5), (1, 2)) if shape[1] == 1 else ((5, 3), (2, 2))
    d.conv(d.transposed(wide, 32, taps, strides), 2, strides=(2, 2))
    assert assert_exact(d.file()).ram.total < np.prod(d.shape_of(wide)) * np.dtype(dtype).itemsize


def test_padding_may_be_wider_than_the_window():
    d = RandomDraft()
    for dtype in ("int8", "float32") * 8:
        image, paddings = d.image(dtype), [(0, 0), d.pick((0, 0), d.pair(0, 7)), d.pair(0, 7), (0, 0)]
        shape = np.add(d.shape_of(image), np.sum(paddings, axis=1)).tolist()
        padded = d.result_like("PAD", [image, d.ints(paddings)], shape)
        d.pick(d.conv, d.depthwise)(padded, 2, **window(d, padded))
    plan = assert_exact(d.file())
    assert "PAD" not in {layer.operator.kind for layer in plan.runtime.chain.layers}


def test_weights_and_bias_may_be_inputs():
    d = RandomDraft()
    for dtype in ("int8", "float32"):
        for make in (d.conv, d.depthwise, d.transposed):
            make(d.image(dtype, least=3), 3, padding=VALID, per_channel=False)
            for index in (d.operators[-1].inputs[1], d.operators[-1].inputs[-1]):
                d.tensors[index] = d.tensors[index]._replace(data=None)
                d.inputs.append(index)
    assert_exact(d.file())


def test_int16_without_a_bias_takes_the_width_of_its_sums_from_the_options():
    d = RandomDraft()
    for make in (d.conv, d.dense):
        make(d.new_input((1, 9, 9, 4), "int16"), 8, bias=False)
        d.operators[-1] = d.operators[-1]._replace(options={**d.operators[-1].options, "quantized_bias_type": 2})
    assert_exact(d.file())


def test_a_transposed_convolution_takes_an_int16_bias():
    d = RandomDraft()
    d.transposed(d.image("int16"), 3, bias="int16")
    assert_exact(d.file())


@pytest.mark.parametrize(
    ("dtype", "changes", "cause"),
    [
        (
            "int8",
            {"dtype": "uint8"},
            "no longer runs either (convert the model again, to int8)",
        ),
        ("float32", {"weights": True}, "only its weights are quantised (dynamic range)"),
        ("int8", {"quantization": Quantization((0.1,), (3,), 0)}, "its weights have a zero point"),
        ("int8", {"quantization": Quantization((0.1,) * 4, (0,) * 4, 3)}, "one for each output channel"),
        ("int8", {"quantization": Quantization((1e30,), (0,), 0)}, "its scales are too far apart"),
    ],
)
def test_a_convolution_that_has_no_right_result_is_refused_with_the_cause(dtype, changes, cause):
    d = RandomDraft()
    image = d.new_input((1, 4, 4, 4), dtype)
    output, weights = d.conv(image, 4), d.operators[0].inputs[1]
    if "weights" in changes:
        d.tensors[weights] = d.tensors[d.weights((4, 3, 3, 4), "int8")]._replace(name="weights")
    else:
        for index in (image, weights, output) if "dtype" in changes else (weights,):
            d.tensors[index] = d.tensors[index]._replace(**changes)
    assert cause in refusal(d.file())


def test_an_int32_bias_is_refused_where_the_reference_misreads_it():
    d = RandomDraft()
    d.depthwise(d.image("int16"), bias="int32")
    assert "its bias is int32, which TFLite Micro would take for int64" in refusal(d.file())


def as_in_mediapipe(operator):
    _, weights, image, bias = operator.inputs
    options = struct.pack(
        "<3i", *(operator.options[name] + (name == "padding") for name in ("padding", "stride_w", "stride_h"))
    )
    return FileOperator(
        TRANSPOSED_CONVOLUTION, (image, weights, bias), operator.outputs, is_custom=True, custom_options=options
    )


def test_the_transposed_convolution_of_mediapipe_is_as_in_xnnpack():
    d = RandomDraft()
    for _ in range(12):
        strides = d.pair(1, 3)
        taps, extra = [stride + d.between(0, 2) for stride in strides], [stride - 1 for stride in strides]
        d.transposed(d.image("float32"), 3, taps, strides, *d.pick((SAME, extra), (VALID, (0, 0))))
    d.operators = list(map(as_in_mediapipe, d.operators))
    plan, feed = plan_of(d.file()), [d.noise(d.shape_of(each), "float32") for each in d.inputs]
    interpreter = Interpreter(model_content=bytes(plan.model.source.content))
    interpreter.allocate_tensors()
    for details, values in zip(interpreter.get_input_details(), feed, strict=True):
        interpreter.set_tensor(details["index"], values)
    interpreter.invoke()
    for details, found in zip(interpreter.get_output_details(), outputs_of(plan, [feed])[0], strict=True):
        np.testing.assert_allclose(found, interpreter.get_tensor(details["index"]).ravel(), rtol=1e-4, atol=1e-5)


def test_the_limits_of_an_activation_are_worked_out_in_float32():
    """Only there do they fall on a half, with these scales."""
    d = RandomDraft()
    for scale, activation in [(0.4, RELU_N1_TO_1), (0.8, RELU6), (0.16, RELU6), (0.08, RELU_N1_TO_1)]:
        output = d.conv(d.new_input((1, 9, 9, 4), "int8", extent=60), 4, activation=activation)
        d.tensors[output] = d.tensors[output]._replace(quantization=Quantization((scale,), (0,), 0))
    assert_exact(d.file())
