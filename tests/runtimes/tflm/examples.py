"""Small models at the shapes where a kernel library changes its method, and some that cannot run."""

from engine.runtimes.tflm.obstacles import FIX_THE_SHAPES
from tests.runtimes.tflm import layer_recipes
from tests.runtimes.tflm.draft import SCALE, Draft
from tests.runtimes.tflm.layer_recipes import BIAS_TYPES, WEIGHT_SCALE


def _layer(op, image, weights, result, axis, dtype, kind, **options):
    d, channels = Draft(), weights[axis]
    scales = options.pop("scales", channels)
    inputs = [
        d.input(image, dtype),
        d.constant(weights, kind, scale=WEIGHT_SCALE, scales=scales, axis=axis),
        d.constant((channels,), BIAS_TYPES[dtype], scale=SCALE * WEIGHT_SCALE, scales=scales),
    ]
    if op == "TRANSPOSE_CONV":
        inputs = [d.ints(result), inputs[1], inputs[0], inputs[2]]
    d.result(op, inputs, result, dtype, **options)
    return d.file()


def _strided(image, stride, channels):
    return image[0], -(-image[1] // stride), -(-image[2] // stride), channels


def conv(image, size, filters=8, stride=1, dtype="int8", kind="int8", **options):
    weights, result = (filters, *size, image[3]), _strided(image, stride, filters)
    return _layer("CONV_2D", image, weights, result, 0, dtype, kind, stride_h=stride, stride_w=stride, **options)


def depthwise(image, size, multiplier=1, stride=1, kind="int8"):
    channels = image[3] * multiplier
    options = {"stride_h": stride, "stride_w": stride, "depth_multiplier": multiplier}
    result = _strided(image, stride, channels)
    return _layer("DEPTHWISE_CONV_2D", image, (1, *size, channels), result, 3, "int8", kind, **options)


def transposed(channels, size=(3, 3), stride=(2, 2)):
    shapes = (1, 6, 6, channels), (4, *size, channels), (1, 6 * stride[0], 6 * stride[1], 4)
    return _layer("TRANSPOSE_CONV", *shapes, 0, "int8", "int8", stride_h=stride[0], stride_w=stride[1])


def without_bias(file):
    (main,) = file.subgraphs
    operators = tuple(operator._replace(inputs=operator.inputs[:2]) for operator in main.operators)
    return file._replace(subgraphs=(main._replace(operators=operators),))


def dense(shape, units, scales=1, dtype="int8", kind="int8"):
    shapes = shape, (units, shape[-1]), (*shape[:-1], units)
    return _layer("FULLY_CONNECTED", *shapes, 0, dtype, kind, scales=scales, keep_num_dims=True)


def one(op, shape=(1, 400), dtype="int8", constants=(), result=None, **options):
    """One operator on one input, with int32 constants for its other operands."""
    d = Draft()
    d.result(op, [d.input(shape, dtype), *map(d.ints, constants)], result or shape, dtype, **options)
    return d.file()


def _product(shape, result):
    d = Draft()
    d.result("BATCH_MATMUL", [d.input(shape, "float32")] * 2, result, "float32")
    return d.file()


def counter(names):
    """A resource variable of 100 bytes is assigned through a handle for each name."""
    d = Draft()
    x = d.input((100,), "int8")
    for name in names:
        d.add("ASSIGN_VARIABLE", [d.result("VAR_HANDLE", [], (), "resource", shared_name=name, container=""), x], [])
    d.result("RELU", [x], (100,), "int8")
    return d.file()


def recurrent(recipe, op):
    d = Draft()
    d.values = [d.input((2, 5, 60)[recipe is layer_recipes.svdf :], "int8")]
    d.pick = lambda *choices: choices[-1]
    recipe(d, op, "int8")
    return d.file()


MODELS = {
    "1x1": conv((1, 8, 8, 12), (1, 1)),
    "1x1, stride 2": conv((1, 8, 8, 16), (1, 1), stride=2),
    "3x3, few channels": conv((1, 12, 12, 3), (3, 3)),
    "3x3": conv((1, 8, 8, 16), (3, 3)),
    "3x3, dilated": conv((1, 8, 8, 16), (3, 3), dilation_h_factor=2, dilation_w_factor=2),
    "1xN": conv((1, 1, 40, 8), (1, 4)),
    "1xN, longer than its row": conv((1, 1, 4, 64), (1, 7)),
    "many filters": conv((1, 1, 1, 4), (1, 1), filters=200),
    "int4": conv((1, 8, 8, 8), (3, 3), kind="int4"),
    "int16": conv((1, 8, 8, 3), (3, 3), dtype="int16"),
    "float": conv((1, 8, 8, 3), (3, 3), dtype="float32", kind="float32"),
    "depthwise, 5 channels": depthwise((1, 9, 9, 5), (3, 3)),
    "depthwise, 8 channels": depthwise((1, 9, 9, 8), (3, 3)),
    "depthwise, 16 channels": depthwise((1, 8, 8, 16), (3, 3), stride=2),
    "depthwise, 24 channels": depthwise((1, 9, 9, 24), (3, 3)),
    "depthwise in strips": depthwise((1, 40, 40, 32), (3, 3)),
    "depthwise, 5x5": depthwise((1, 9, 9, 16), (5, 5)),
    "depthwise, 5x5 in strips": depthwise((1, 40, 40, 16), (5, 5), stride=2),
    "depthwise, batch": depthwise((2, 9, 9, 16), (5, 5)),
    "depthwise, multiplier": depthwise((1, 9, 9, 1), (3, 3), multiplier=8),
    "depthwise, int4": depthwise((1, 9, 9, 8), (3, 3), kind="int4"),
    "transposed, 16 channels": transposed(16),
    "transposed, 17 channels": transposed(17),
    "dense": dense((1, 400), 50),
    "dense, per channel": dense((1, 900), 50, scales=50),
    "dense, 3 dimensions": dense((1, 4, 200), 50),
    "average": one("AVERAGE_POOL_2D", (1, 4, 4, 40), filter_height=2, filter_width=2, stride_h=1, stride_w=1),
    "softmax": one("SOFTMAX", scale=1 / 256, zero=-128, beta=1.0),
    "mean": one("MEAN", (30, 40), constants=[[1]], result=(30,)),
    "abs": one("ABS"),
    "svdf": recurrent(layer_recipes.svdf, "SVDF"),
    "lstm": recurrent(layer_recipes.lstm, "UNIDIRECTIONAL_SEQUENCE_LSTM"),
    "two variables, three handles": counter("aba"),
}

# Each with the reason that memplan gives.
REFUSED = {
    "no kernel": (
        one("GELU"),
        "GELU (operator 0) has no kernel in TFLite Micro; replace it by operators that have one, or "
        "register a kernel of your own.",
    ),
    "type": (
        one("EXP"),
        "EXP (operator 0) has int8 for its input 0, where the kernel takes float32; "
        "keep it in float32, by naming it in the denylisted_ops of the converter's QuantizationDebugger.",
    ),
    "hybrid": (
        dense((1, 8), 4, dtype="float32"),
        "The model has dynamic-range quantization (integer weights on float activations), which TFLite Micro lacks; "
        "that stops FULLY_CONNECTED (operator 0). Convert it again without optimizations, which keeps float32, or to "
        "full int8: give the converter a representative data set (representative_dataset), and TFLITE_BUILTINS_INT8 "
        "as its target_spec.supported_ops.",
    ),
    "scale": (one("SOFTMAX", beta=1.0), "SOFTMAX (operator 0) needs the output scale 1/256 and zero point -128."),
    "new axis": (
        one("STRIDED_SLICE", (4,), constants=[[0, 0], [0, 4], [1, 1]], result=(1, 4), new_axis_mask=1),
        "STRIDED_SLICE (operator 0) ignores its mask for new axes; give bounds for each axis, and add axes with "
        "RESHAPE.",
    ),
    "negative axis": (
        one("TRANSPOSE", (4, 4), constants=[[-1, 0]]),
        "TRANSPOSE (operator 0) needs 2 axes, none of them negative.",
    ),
    "broadcast": (
        one("BROADCAST_TO", (1, 8), constants=[[40, 8]]),
        f"BROADCAST_TO (operator 0) gives the shape [40, 8], but its output has [1, 8]. {FIX_THE_SHAPES}",
    ),
    "batch of products": (
        _product((3, 4, 4), (1, 4, 4)),
        f"BATCH_MATMUL (operator 0) gives the shape [3, 4, 4], but its output has [1, 4, 4]. {FIX_THE_SHAPES}",
    ),
    "empty": (
        one("RELU", (0, 4)),
        "RELU (operator 0) has the output shape [0, 4], and the runtime needs positive dimensions.",
    ),
}
