"""Recipes for windows, products and reductions. Each takes a network, an operator and a tensor, and gives a tensor."""

from math import prod

import numpy as np

from tests.codegen.drafts import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID

INT32 = 2  # the schema's TensorType
TAPS = ((3, 3), (3, 3), (3, 3), (1, 1), (1, 1), (5, 5), (2, 2), (1, 3), (3, 1), (4, 2), (7, 1), (1, 5))
STRIDES = (*[(1, 1)] * 7, (2, 2), (2, 2), (2, 1), (1, 2), (3, 2))
DILATIONS = (*[(1, 1)] * 6, (2, 2), (2, 1), (1, 3))
CHANNELS = (1, 2, 3, 4, 5, 8, 11, 16)


def activation(d):
    return d.pick(NONE, NONE, NONE, RELU, RELU6, RELU_N1_TO_1)


def window(d, x, dilates=True, keeps_size=False):
    lengths = d.shape_of(x)[1:3]
    taps = [1 if length == 1 and d.chance(0.8) else count for length, count in zip(lengths, d.pick(*TAPS), strict=True)]
    dilations = d.pick(*DILATIONS) if dilates else (1, 1)
    fits = all((count - 1) * gap < length for count, gap, length in zip(taps, dilations, lengths, strict=True))
    form = {"taps": taps, "strides": (1, 1), "padding": SAME, "activation": activation(d)}
    if not keeps_size:
        form |= {"strides": d.pick(*STRIDES), "padding": d.pick(SAME, SAME, VALID) if fits else SAME}
    return form | {"dilations": dilations} if dilates else form


def convolution(d, op, x, channels=None, keeps_size=False):
    x = d.image(x)
    depth = d.shape_of(x)[3]
    groups = 2 if depth % 2 == 0 and not channels and d.chance(0.15) else 1
    form = window(d, x, keeps_size=keeps_size) | {"per_channel": d.chance(0.8)}
    return d.conv(x, channels or groups * d.pick(*CHANNELS), groups=groups, **form)


def depthwise(d, op, x, keeps_size=False):
    x = d.image(x)
    multiplier = 1 if keeps_size else d.pick(1, 1, 1, 2, 3)
    return d.depthwise(x, multiplier, per_channel=d.chance(0.8), **window(d, x, keeps_size=keeps_size))


def pool(d, op, x, keeps_size=False):
    x = d.image(d.typed(x, "float32") if op == "L2_POOL_2D" else x)
    if not keeps_size and d.chance(0.1):
        return d.pool(op, x, d.shape_of(x)[1:3], (1, 1))
    return d.pool(op, x, **window(d, x, dilates=False, keeps_size=keeps_size))


def transposed(d, op, x):
    x = d.bounded(d.image(x), 1000)
    batch, *lengths, depth = d.shape_of(x)
    taps, strides = (
        d.pick((2, 2), (3, 3), (4, 4), (1, 3), (5, 2), (1, 1)),
        d.pick((2, 2), (2, 2), (1, 1), (3, 1), (1, 2)),
    )
    padding, channels = d.pick(SAME, VALID), d.pick(1, 2, 3, 8)
    made = [n * step + padding * max(count - step, 0) for n, count, step in zip(lengths, taps, strides, strict=True)]
    shape = (batch, *made, channels)
    weights, bias = d.parameters(x, (channels, *taps, depth))
    inputs = [d.ints(shape), weights, x, *([bias] if d.dtype_of(x) == "int16" or d.chance(0.7) else [])]
    options = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    return d.new_result(op, inputs, shape, d.dtype_of(x), d.extent_of(x), **options)


def dense(d, op, x):
    shape, form = d.shape_of(x), {"activation": activation(d), "bias": d.chance(0.8)}
    if prod(shape) <= 1000 and d.chance(0.4):
        return d.dense(x, d.pick(6, 24, 36, 60), depth=prod(shape[1:]), **form)
    is_per_channel = d.dtype_of(x) == "int8" and d.chance(0.3)
    return d.dense(x, d.pick(*CHANNELS), keep_num_dims=d.chance(0.8), per_channel=is_per_channel, **form)


def product(d, op, x):
    x = d.bounded(x, 1000)
    *batch, rows, depth = d.shape_of(x)
    adj_x, adj_y, columns = d.chance(0.3), d.chance(0.5), d.pick(1, 3, 8)
    rows, depth = (depth, rows) if adj_x else (rows, depth)
    if rows <= 16 and d.chance(0.3):  # with itself, as attention does
        right, adj_y, columns = x, not adj_x, rows
    else:
        shape = (*d.pick(batch, []), *((columns, depth) if adj_y else (depth, columns)))
        right = d.pick(d.new_constant, d.new_input)(shape, d.dtype_of(x), 2 / depth**0.5)
    gain = d.extent_of(right) * depth**0.5 / 2
    return d.rescaled(op, [x, right], (*batch, rows, columns), gain, adj_x=adj_x, adj_y=adj_y)


def resize(d, op, x, size=None):
    x = d.image(x) if size else d.bounded(d.image(x), 1500)
    x = d.without_int16(x) if op == "RESIZE_BILINEAR" else x
    batch, height, width, channels = d.shape_of(x)
    size = size or d.pick((2 * height, 2 * width), (d.between(1, 2 * height + 1), d.between(1, 2 * width + 1)))
    options = d.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
    return d.result_like(op, [x, d.ints(size)], (batch, *size, channels), **options)


def reduction(d, op, x, axes=None):
    x = d.without_int16(x) if op.startswith("REDUCE") and d.dtype_of(x) == "int16" else x
    shape, keeps = d.shape_of(x), bool(axes) or d.chance(0.6)
    if not axes:
        axes = d.random.sample(range(len(shape)), d.pick(1, 1, d.between(1, len(shape))))
        axes = [1, 2] if len(shape) == 4 and d.chance(0.3) else axes
    made = [1 if axis in axes else length for axis, length in enumerate(shape) if keeps or axis not in axes]
    inputs = [x, d.ints([axis - d.pick(0, 0, len(shape)) for axis in axes])]
    if op in ("MEAN", "SUM") and d.chance(0.7):
        gain = prod(shape[axis] for axis in axes) ** 0.75 if op == "SUM" else 1
        return d.rescaled(op, inputs, made, gain, keep_dims=keeps)
    return d.result_like(op, inputs, made, keep_dims=keeps)


def float_reduction(d, op, x):
    return reduction(d, op, d.typed(x, "float32"))


def logical_reduction(d, op, x):
    """Of an input of its own. The network goes on from `x`."""
    reduction(d, op, d.input((d.between(1, 2), 9, 2, 2), "bool"))
    return x


def position(d, op, x):
    """The positions are an output, and the network goes on from `x`."""
    x = d.typed(x, "int8", "float32")
    axis = d.pick(-1, d.between(0, len(d.shape_of(x)) - 1))
    d.result(op, [x, d.ints([axis])], np.delete(d.shape_of(x), axis).tolist(), "int32", output_type=INT32)
    return x


RECIPES = {
    "CONV_2D": convolution,
    "DEPTHWISE_CONV_2D": depthwise,
    "TRANSPOSE_CONV": transposed,
    "FULLY_CONNECTED": dense,
    "BATCH_MATMUL": product,
    "REDUCE_PROD": float_reduction,
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), pool),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), resize),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), reduction),
    **dict.fromkeys(("REDUCE_ALL", "REDUCE_ANY"), logical_reduction),
    **dict.fromkeys(("ARG_MAX", "ARG_MIN"), position),
}
