"""One operator of each kind that CMSIS-NN has a kernel for, and seeded choices at the edges of what it handles.

Weights are random and outputs are scaled to spread over their type, so that a wrong sum shows.
"""

import random
from math import prod, sqrt

import numpy as np

from engine.formats.tflite.file import ABSENT
from tests.runtimes.tflm.draft import Draft

SAME, VALID = 0, 1
RELU, RELU6, TANH = 1, 3, 4
INT32 = 2
_SPREAD = {"int4": 4.6, "int8": 74, "int16": 19_000}  # of uniform values


def _scaling(dtype, spread=1.0, zero=7):
    """For values that lie about `spread` from 0."""
    return {"scale": spread / _SPREAD.get(dtype, 1), "zero": zero if dtype == "int8" else 0}


def _random(d, shape, dtype, **scaling):
    numbers, count = np.random.default_rng(len(d.tensors)), prod(shape)
    if dtype == "float32":
        data = numbers.normal(size=count).astype("<f4").tobytes()
    elif dtype in ("int32", "int64"):
        data = numbers.integers(-500, 500, count).astype(dtype).tobytes()
    else:
        data = numbers.bytes({"int4": (count + 1) // 2, "int8": count, "int16": 2 * count}[dtype])
    return d.tensor(shape, dtype, data=data, **scaling)


def _layer(op, shapes, depth, dtype="int8", kind="int8", bias=True, per_channel=True, zero=-5, **options):
    """`bias` is its type, or True for the usual one, or "input" for one that is not constant."""
    d, (image, filters, result) = Draft(), shapes
    axis, kind = 3 if op == "DEPTHWISE_CONV_2D" else 0, dtype if dtype == "float32" else kind
    scale, scales = _scaling(kind)["scale"], filters[axis] if per_channel else 1
    inputs = [
        d.input(image, dtype, **_scaling(dtype)),
        _random(d, filters, kind, scale=scale, scales=scales, axis=axis),
    ]
    if op == "TRANSPOSE_CONV":
        inputs = [d.ints(result), *reversed(inputs)]
    bias_scaling = {"scale": scale * _scaling(dtype)["scale"], "scales": scales}
    if bias:
        usual = {"int8": "int32", "int16": "int64"}.get(dtype, dtype)
        bias_type = usual if bias in (True, "input") else bias
        make = d.input if bias == "input" else lambda *operands, **scaling: _random(d, *operands, **scaling)
        inputs.append(make(result[-1:], bias_type, **bias_scaling))
    elif op == "FULLY_CONNECTED":
        inputs.append(ABSENT)
    d.result(op, inputs, result, dtype, **_scaling(dtype, 1.7 * sqrt(depth), zero), **options)
    return d.file()


def _window(image, size, stride, dilation, padding):
    """The output's batch, height and width, and the options."""
    reach = [(length - 1) * gap + 1 if padding == VALID else 1 for length, gap in zip(size, dilation, strict=True)]
    result = [(image[1 + axis] - reach[axis]) // stride[axis] + 1 for axis in (0, 1)]
    return (image[0], *result), {"padding": padding, "stride_h": stride[0], "stride_w": stride[1]}


def conv(image, size, filters, stride=(1, 1), dilation=(1, 1), padding=SAME, groups=1, **more):
    result, options = _window(image, size, stride, dilation, padding)
    options |= {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1]}
    weights = (filters, *size, image[3] // groups)
    return _layer("CONV_2D", (image, weights, (*result, filters)), prod(weights[1:]), **options | more)


def depthwise(image, size, multiplier=1, stride=(1, 1), dilation=(1, 1), padding=SAME, **more):
    result, options = _window(image, size, stride, dilation, padding)
    options |= {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1], "depth_multiplier": multiplier}
    channels = image[3] * multiplier
    return _layer("DEPTHWISE_CONV_2D", (image, (1, *size, channels), (*result, channels)), prod(size), **options | more)


def transposed(image, size, filters=4, stride=(2, 2), padding=SAME, extra=(0, 0), **more):
    """`extra` is added to the usual height and width of the output."""
    overhang = [max(size[axis] - stride[axis], 0) if padding == VALID else 0 for axis in (0, 1)]
    result = [max(1, image[1 + axis] * stride[axis] + overhang[axis] + extra[axis]) for axis in (0, 1)]
    shapes = image, (filters, *size, image[3]), (image[0], *result, filters)
    options = {"padding": padding, "stride_h": stride[0], "stride_w": stride[1]}
    return _layer("TRANSPOSE_CONV", shapes, prod(size) * image[3], **options | more)


def dense(shape, units, per_channel=False, **more):
    shapes = shape, (units, shape[-1]), (*shape[:-1], units)
    return _layer("FULLY_CONNECTED", shapes, shape[-1], per_channel=per_channel, keep_num_dims=True, **more)


def matmul(left, right, lengths, dtype="int8", adj_x=False, adj_y=False, constant=False):
    """`left` and `right` are the batch dimensions, and `lengths` the rows, the depth and the columns."""
    d, (rows, depth, columns) = Draft(), lengths
    x = d.input((*left, *((depth, rows) if adj_x else (rows, depth))), dtype, **_scaling(dtype))
    shape, scaling = (*right, *((columns, depth) if adj_y else (depth, columns))), _scaling(dtype, zero=-9)
    y = _random(d, shape, dtype, **scaling) if constant else d.input(shape, dtype, **scaling)
    result = (*np.broadcast_shapes(left, right), rows, columns)
    d.result("BATCH_MATMUL", [x, y], result, dtype, **_scaling(dtype, 1.7 * sqrt(depth)), adj_x=adj_x, adj_y=adj_y)
    return d.file()


def pool(op, image, size, stride=(1, 1), padding=SAME, dtype="int8", **more):
    d, (result, options) = Draft(), _window(image, size, stride, (1, 1), padding)
    options |= {"filter_height": size[0], "filter_width": size[1], **_scaling(dtype)}
    d.result(op, [d.input(image, dtype, **_scaling(dtype))], (*result, image[3]), dtype, **options | more)
    return d.file()


def binary(op, left, right, dtype="int8", spreads=(1, 1, 1), **options):
    d = Draft()
    inputs = [d.input(shape, dtype, **_scaling(dtype, spreads[at])) for at, shape in enumerate((left, right))]
    d.result(op, inputs, np.broadcast_shapes(left, right), dtype, **_scaling(dtype, spreads[2]), **options)
    return d.file()


def pad(shape, margins, dtype="int8", op="PAD"):
    d = Draft()
    inputs = [d.input(shape, dtype, **_scaling(dtype)), d.ints(margins)]
    if op == "PADV2":
        inputs.append(_random(d, (1,), dtype, **_scaling(dtype)))
    result = [length + sum(margin) for length, margin in zip(shape, margins, strict=True)]
    d.result(op, inputs, result, dtype, **_scaling(dtype))
    return d.file()


def transpose(shape, axes, dtype="int8"):
    d = Draft()
    d.result("TRANSPOSE", [d.input(shape, dtype), d.ints(axes)], [shape[axis] for axis in axes], dtype)
    return d.file()


def softmax(shape, dtype="int8", result="int8", spread=4, beta=1.0):
    d = Draft()
    steps, zero = (32768, 0) if dtype == "int16" else (256, -128) if result == "int8" else (65536, -32768)
    d.result("SOFTMAX", [d.input(shape, dtype, **_scaling(dtype, spread))], shape, result, 1 / steps, zero, beta=beta)
    return d.file()


def svdf(batch, depth, units, rank, memory, state="int16", headroom=1.7, zero=0):
    """The state's scale is `headroom` times the spread of the features."""
    d, filters = Draft(), units * rank
    features, unit = _scaling(state, headroom * sqrt(depth))["scale"], 1 / 74
    inputs = [d.input((batch, depth), "int8", **_scaling("int8")), _random(d, (filters, depth), "int8", scale=unit)]
    times = np.random.default_rng(0).integers(-127, 128, (filters, memory)).astype(state)
    inputs += [
        d.tensor(times.shape, state, unit, data=times.tobytes()),
        _random(d, (units,), "int32", scale=features * unit),
    ]
    inputs.append(d.tensor((batch, memory * filters), state, features, zero, is_variable=True))
    d.result("SVDF", inputs, (batch, units), "int8", **_scaling("int8", 1.7 * sqrt(depth * rank * 3)), rank=rank)
    return d.file()


def lstm(shape, units, dtype="int8", time_major=False, cell_bits=11, gain=1.5, **options):
    d, hidden = Draft(), _scaling(dtype, 0.58, zero=-3)
    inputs, depths = [d.input(shape, dtype, **_scaling(dtype))], [shape[2]] * 4 + [units] * 4
    inputs += [_random(d, (units, depth), "int8", scale=gain / 74 / sqrt(depth)) for depth in depths]
    bias_scale = _scaling(dtype)["scale"] * gain / 74 / sqrt(shape[2])
    biases = [_random(d, (units,), "int32" if dtype == "int8" else "int64", scale=bias_scale) for _ in range(4)]
    state = (shape[time_major], units)
    states = [d.tensor(state, dtype, **hidden, is_variable=True)]
    states.append(d.tensor(state, "int16", scale=2.0**-cell_bits, is_variable=True))
    inputs += [*[ABSENT] * 3, *biases, *[ABSENT] * 2, *states, *[ABSENT] * 4]
    options = {"time_major": time_major, "fused_activation_function": TANH} | options
    d.result("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, (*shape[:2], units), dtype, **hidden, **options)
    return d.file()


class Edges:
    """Each method in `KINDS` chooses a builder above and its arguments."""

    KINDS = ("conv", "depthwise", "transposed", "dense", "matmul", "pool", "binary", "pad", "transpose", "softmax")
    KINDS += ("svdf", "lstm")

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def lengths(self, count, *choices):
        return tuple(self.pick(*choices) for _ in range(count))

    def channels(self):
        return self.pick(1, 1, 2, 3, 4, 5, 6, 7, 8, 12, 17, 33, 61, 125, 130)

    def numbers(self, int4=True):
        dtype = self.pick("int8", "int8", "int8", "int8", "int16", "int16", "float32")
        return {
            "dtype": dtype,
            "kind": self.pick("int8", "int8", "int4") if dtype == "int8" and int4 else "int8",
            "bias": self.pick(True, True, True, False),
            "per_channel": self.pick(True, False),
            "fused_activation_function": self.pick(0, 0, 0, RELU, RELU6),
        }

    def window(self, channels):
        is_row = self.pick(False, False, True)
        image = (self.pick(1, 1, 1, 2), 1 if is_row else self.pick(1, 2, 3, 6), self.random.randint(1, 14), channels)
        size = (1, self.random.randint(1, 9)) if is_row else self.pick((1, 1), (3, 3), self.lengths(2, 1, 2, 3, 4, 5))
        dilation = self.pick((1, 1), (1, 1), (1, 1), self.lengths(2, 1, 2, 3))
        has_room = all((size[axis] - 1) * dilation[axis] < image[1 + axis] for axis in (0, 1))
        padding = self.pick(SAME, VALID) if has_room else SAME
        return {"image": image, "size": size, "stride": self.lengths(2, 1, 1, 2, 3, 4), "padding": padding}, dilation

    def conv(self):
        groups, numbers = self.pick(1, 1, 1, 1, 2, 3), self.numbers()
        window, dilation = self.window(groups * self.channels())
        if numbers["dtype"] == "int16":
            numbers |= {"bias": self.pick(True, True, "int32", False), "quantized_bias_type": self.pick(0, INT32)}
        filters = groups * self.pick(1, 2, 3, 4, 5, 9)
        return conv, window | numbers | {"filters": filters, "groups": groups, "dilation": dilation}

    def depthwise(self):
        window, dilation = self.window(self.channels())
        return depthwise, window | self.numbers() | {"multiplier": self.pick(1, 1, 1, 2, 3, 4), "dilation": dilation}

    def transposed(self):
        shapes = {"image": (self.pick(1, 1, 2), *self.lengths(2, 1, 2, 3, 7), self.pick(1, 3, 8, 16, 17, 20))}
        shapes |= {"size": self.lengths(2, 1, 2, 3, 3, 4, 5, 6), "stride": self.lengths(2, 1, 2, 2, 3)}
        shapes |= {"padding": self.pick(SAME, VALID), "extra": self.lengths(2, 0, 0, 0, 0, -1, 1)}
        return transposed, shapes | self.numbers(int4=False) | {
            "filters": self.pick(1, 3, 4),
            "zero": self.pick(-128, 3),
        }

    def dense(self):
        shape, numbers = (
            (*self.lengths(self.pick(0, 1, 1, 2, 3, 4), 1, 2, 3), self.pick(515, self.channels())),
            self.numbers(),
        )
        if numbers["dtype"] == "int16":
            numbers |= {"bias": self.pick(True, True, "int32", False), "quantized_bias_type": self.pick(0, INT32)}
        elif not self.pick(*range(8)):
            numbers["bias"] = "input"
        return dense, numbers | {"shape": shape, "units": self.channels()}

    def broadcast(self, shape):
        """Two shapes that broadcast against each other."""
        pair = [[self.pick(length, length, 1) for length in shape] for _ in range(2)]
        return [tuple(each[self.pick(0, 0, 0, 1, 2, len(each)) :]) for each in pair]

    def matmul(self):
        left, right = self.broadcast(self.lengths(self.pick(0, 1, 2, 2, 2, 3), 2, 3))
        flags = dict(zip(("adj_x", "adj_y", "constant"), self.lengths(3, False, True), strict=True))
        shapes = {"left": left, "right": right, "lengths": self.lengths(3, 1, 2, 3, 4, 7, 18)}
        return matmul, shapes | flags | {"dtype": self.pick("int8", "int8", "int16", "float32")}

    def pool(self):
        options = {"op": self.pick("AVERAGE_POOL_2D", "MAX_POOL_2D"), "dtype": self.pick("int8", "int16")}
        return pool, self.window(self.channels())[0] | options | {"fused_activation_function": self.pick(0, RELU)}

    def binary(self):
        op, shape = self.pick("ADD", "MUL", "MAXIMUM", "MINIMUM"), self.lengths(self.pick(1, 2, 3, 4, 4, 5), 2, 3, 5)
        left, right = self.pick(self.broadcast(shape), (shape, shape))
        arguments = {"op": op, "left": left, "right": right, "dtype": self.pick("int8", "int8", "int16", "float32")}
        if op in ("ADD", "MUL"):
            arguments |= {"spreads": self.lengths(3, 0.03, 1, 1.3, 9), "fused_activation_function": self.pick(0, RELU6)}
        return binary, arguments

    def pad(self):
        shape = self.lengths(self.pick(1, 2, 3, 4, 5, 5), 1, 1, 2, 5)
        margins = [self.lengths(2, 0, 0, 1, 2) for _ in shape]
        dtype = self.pick("int8", "int8", "int16")
        return pad, {"shape": shape, "margins": margins, "dtype": dtype, "op": self.pick("PAD", "PADV2")}

    def transpose(self):
        rank = self.pick(1, 2, 2, 3, 4, 4, 4, 5)
        axes = self.pick(list(range(rank)), *(self.random.sample(range(rank), rank) for _ in range(3)))
        dtype = self.pick("int8", "int8", "int8", "int16")
        return transpose, {"shape": self.lengths(rank, 1, 2, 3, 9), "axes": axes, "dtype": dtype}

    def softmax(self):
        dtype, result = self.pick(("int8", "int8"), ("int8", "int16"), ("int16", "int16"))
        shape = (*self.lengths(self.pick(0, 1, 3, 4), 1, 2), self.channels())
        return softmax, {"shape": shape, "dtype": dtype, "result": result, "spread": self.pick(0.1, 1, 4, 30)}

    def svdf(self):
        lengths = dict(zip(("batch", "rank"), self.lengths(2, 1, 2, 3), strict=True))
        lengths |= {"depth": self.channels(), "units": self.pick(1, 3, 4, 9), "memory": self.pick(1, 2, 5, 8)}
        state = {"state": self.pick("int8", "int16"), "headroom": self.pick(0.5, 20), "zero": self.pick(0, 0, 0, 4)}
        return svdf, lengths | state

    def lstm(self):
        arguments = {"shape": (*self.lengths(2, 1, 2, 5), self.channels()), "units": self.pick(1, 3, 8, 21)}
        arguments |= {"dtype": self.pick("int8", "int16"), "time_major": self.pick(False, True)}
        arguments |= {"cell_bits": self.pick(9, 11, 12, 13, 15), "cell_clip": self.pick(0.0, 0.7, 10.0)}
        return lstm, arguments | {"gain": self.pick(1.5, 1.5, 6)}


def edge(kind, seed):
    """A builder and its arguments."""
    return getattr(Edges(f"{kind} {seed}"), kind)()
