"""Seeded convolutions, matrix products, pooling and recurrent layers. Each recipe adds one operator to a draft."""

from math import prod

import numpy as np
from flatbuffers import flexbuffers

from engine.formats.tflite.file import ABSENT, FileOperator
from tests.runtimes.tflm.draft import CHANNELS, SCALE

SAME, VALID = 0, 1
RELU, TANH = 1, 4
WEIGHT_SCALE = 1 / 64
BIAS_TYPES = {"float32": "float32", "int8": "int32", "int16": "int64"}


def weights_and_bias(d, dtype, shape, axis, int4=True, per_channel=True):
    kind = "float32" if dtype == "float32" else d.pick("int8", "int8", "int4") if dtype == "int8" and int4 else "int8"
    scales = d.pick(1, shape[axis], shape[axis]) if per_channel and (kind != "int4" or len(shape) == 4) else 1
    weights = d.constant(shape, kind, scale=WEIGHT_SCALE, scales=scales, axis=axis)
    return weights, d.constant(shape[axis : axis + 1], BIAS_TYPES[dtype], scale=SCALE * WEIGHT_SCALE, scales=scales)


def window(d, image, dilates=True):
    """A filter's height and width, the output's, and the options."""
    size = d.pick((1, 1), (1, 1), (3, 3), (3, 3), (3, 3), (5, 5), (1, 3), (1, 4), (1, 7), (3, 1), (2, 2), (2, 5))
    size = (1, size[1]) if image[1] == 1 and d.between(0, 2) else size
    stride = d.pick((1, 1), (1, 1), (1, 1), (2, 2), (2, 2), (1, 2), (2, 1), (3, 3), (1, 4))
    dilation = d.pick(*[(1, 1)] * 6, (2, 2), (1, 2), (2, 1)) if dilates else (1, 1)
    reach = [(length - 1) * gap + 1 for length, gap in zip(size, dilation, strict=True)]
    padding = d.pick(SAME, VALID) if reach[0] <= image[1] and reach[1] <= image[2] else SAME
    result = [(image[1 + axis] - (reach[axis] if padding else 1)) // stride[axis] + 1 for axis in (0, 1)]
    options = {"padding": padding, "stride_h": stride[0], "stride_w": stride[1]}
    if dilates:
        options |= {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1]}
    return size, result, options


def picture(d, dtype):
    """Now and then a single row, a single channel, or an image too large to copy whole."""
    special = d.pick(*[None] * 8, "row", "row", "grey", "large")
    if special == "row":
        return d.input((1, 1, d.pick(2, 5, 8, 21), d.pick(1, 2, 3, 4, 8, 12)), dtype)
    if special == "grey":
        return d.input((1, d.pick(1, 6), 9, 1), dtype)
    if special == "large" and dtype == "int8":
        return d.input((1, d.pick(26, 40), 40, d.pick(16, 24, 32, 48)), dtype)
    return d.source(dtype, 4)


def convolution(d, op, dtype):
    x = picture(d, dtype)
    image = d.shape_of(x)
    size, result, options = window(d, image)
    groups = d.dare(2, image[3]) if image[3] % 2 == 0 and d.between(0, d.dare(7, 1)) == 0 else 1
    filters = groups * d.pick(*CHANNELS[: 5 if prod(image) > 4096 or groups > 2 else None])
    weights, bias = weights_and_bias(d, dtype, (filters, *size, image[3] // groups), 0, int4=groups == 1)
    inputs = [x, weights, *d.pick([bias], [bias], [bias], [])]
    d.result(op, inputs, (image[0], *result, filters), dtype, **options)


def depthwise(d, op, dtype):
    x = picture(d, dtype)
    image = d.shape_of(x)
    size, result, options = window(d, image)
    multiplier = d.pick(1, 1, 1, 1, 2, 3, 4, 8) if prod(image) <= 4096 else 1
    channels = image[3] * multiplier
    inputs = [x, *weights_and_bias(d, dtype, (1, *size, channels), 3)]
    d.result(op, inputs, (image[0], *result, channels), dtype, depth_multiplier=multiplier, **options)


def transposed(d, op, dtype):
    x = d.source(dtype, 4)
    batch, height, width, channels = d.shape_of(x)
    size, stride = d.pick((1, 1), (2, 2), (3, 3), (1, 3), (4, 2)), d.pick((1, 1), (2, 2), (1, 2), (3, 3), (3, 1))
    padding, filters = d.pick(SAME, VALID), d.pick(1, 2, 3, 8)
    more = [max(length - step, 0) * padding for length, step in zip(size, stride, strict=True)]
    shape = (batch, height * stride[0] + more[0], width * stride[1] + more[1], filters)
    weights, bias = weights_and_bias(d, dtype, (filters, *size, channels), 0, int4=False)
    if dtype == "int16" and d.between(0, 1):
        bias = d.constant((filters,), "int16")
    inputs = [d.ints(shape), weights, x, *([bias] if dtype == "int16" or d.between(0, 2) else [])]
    d.result(op, inputs, shape, dtype, padding=padding, stride_h=stride[0], stride_w=stride[1])


def fully_connected(d, op, dtype):
    x = d.any_source(dtype, least=2)
    *outer, depth = d.shape_of(x)
    units, keeps = d.pick(*CHANNELS), d.pick(False, True)
    weights, bias = weights_and_bias(d, dtype, (units, depth), 0, per_channel=dtype == "int8" or not d.between(0, 3))
    if dtype == "int8" and not d.between(0, 5):
        weights = d.input((units, depth), dtype, scale=WEIGHT_SCALE)
    shape = (*outer, units) if keeps else (prod(outer), units)
    d.result(op, [x, weights, d.pick(bias, bias, ABSENT)], shape, dtype, keep_num_dims=keeps)


def batch_matmul(d, op, dtype):
    x = d.any_source(dtype, least=2)
    *batch, rows, depth = d.shape_of(x)
    adj_x, adj_y, columns = d.pick(False, True), d.pick(False, True), d.pick(1, 3, 8, 20)
    rows, depth = (depth, rows) if adj_x else (rows, depth)
    shape = (
        *d.dare(d.pick(batch, []), [d.pick(1, length) for length in batch], batch[1:]),
        *((columns, depth) if adj_y else (depth, columns)),
    )
    right = d.pick(d.input, d.constant)(shape, dtype)
    d.result(op, [x, right], (*batch, rows, columns), dtype, adj_x=adj_x, adj_y=adj_y)


def pooling(d, op, dtype):
    x = d.source(dtype, 4)
    image = d.shape_of(x)
    size, result, options = window(d, image, dilates=False)
    d.result(op, [x], (image[0], *result, image[3]), dtype, filter_height=size[0], filter_width=size[1], **options)


def svdf(d, op, dtype, states=("int8", "int16")):
    x = d.source(dtype, 2)
    (batch, depth), units, rank, memory = d.shape_of(x), d.pick(1, 4, 10, 33), d.pick(1, 2), d.pick(2, 8, 11)
    filters, history = units * rank, "float32" if dtype == "float32" else d.pick(*states)
    weights = [d.constant((filters, depth), dtype), d.constant((filters, memory), history)]
    bias = d.constant((units,), BIAS_TYPES[dtype], scale=SCALE * SCALE)
    state = d.tensor((batch, memory * filters), history, is_variable=True)
    d.result(op, [x, *weights, bias, state], (batch, units), dtype, rank=rank, fused_activation_function=RELU)


def lstm(d, op, dtype):
    x = d.source(dtype, 3)
    shape, units, time_major = d.shape_of(x), d.pick(1, 3, 8, 20), d.pick(False, True)
    kind, cell = ("float32", "float32") if dtype == "float32" else ("int8", "int16")
    weights = [d.constant((units, depth), kind, scale=WEIGHT_SCALE) for depth in [shape[2]] * 4 + [units] * 4]
    biases = [d.constant((units,), BIAS_TYPES[dtype], scale=SCALE * WEIGHT_SCALE) for _ in range(4)]
    state = (shape[time_major], units)
    states = [d.tensor(state, dtype, is_variable=True), d.tensor(state, cell, scale=2**-11, is_variable=True)]
    inputs = [x, *weights, *[ABSENT] * 3, *biases, *[ABSENT] * 2, *states, *[ABSENT] * 4]
    d.result(op, inputs, (*shape[:2], units), dtype, time_major=time_major, fused_activation_function=TANH)


def detection(d, op, dtype):
    boxes, classes, most = d.pick(8, 11, 30), d.pick(1, 2, 9), d.pick(1, 3, 8)
    settings = {"max_detections": most, "max_classes_per_detection": 1, "num_classes": classes}
    settings |= {"nms_score_threshold": -1.0, "nms_iou_threshold": 0.5, "use_regular_nms": d.pick(False, True)}
    settings |= {"detections_per_class": 1, "y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    if classes > 1 and not settings["use_regular_nms"]:
        settings["max_classes_per_detection"] = d.dare(1, 2)
    places = np.array([(3 * box, 0, 1, 1) for box in range(boxes)], "<f")  # apart, so that every output row is written
    anchors = d.tensor(places.shape, dtype, data=places.tobytes())
    inputs = d.input((1, boxes, 4), dtype), d.input((1, boxes, classes + 1), dtype), anchors
    outputs = tuple(d.tensor(shape, dtype) for shape in ((1, most, 4), (1, most), (1, most), (1,)))
    options = bytes(flexbuffers.Dumps(settings))
    d.operators.append(FileOperator(op, inputs, outputs, is_custom=True, custom_options=options))


RECIPES = {
    "CONV_2D": convolution,
    "DEPTHWISE_CONV_2D": depthwise,
    "TRANSPOSE_CONV": transposed,
    "FULLY_CONNECTED": fully_connected,
    "BATCH_MATMUL": batch_matmul,
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), pooling),
    "SVDF": svdf,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lstm,
    "TFLite_Detection_PostProcess": detection,
}
