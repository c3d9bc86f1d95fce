"""Seeded ONNX networks of many kinds, with weights, to hold the figure for ONNX Runtime against."""

import math
import random
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Builder:
    def __init__(self, seed: int, dtype: type) -> None:
        self.random, self.dtype = random.Random(seed), dtype
        self.element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self._values, self._names = np.random.default_rng(seed), 0

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def name(self) -> str:
        self._names += 1
        return f"t{self._names}"

    def constant(self, value: Any, dtype: type | None = None) -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(value, dtype or self.dtype), name := self.name()))
        return name

    def ints(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def weight(self, *shape: int) -> str:
        return self.constant(self._values.random(shape, np.float32) / max(1, math.prod(shape[1:])) + 1e-4)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name := self.name()], **attributes))
        return name

    def activation(self, x: str) -> str:
        kind = self.pick("Relu", "Relu", "LeakyRelu", "HardSwish", "Tanh", "Elu", "swish", "gelu")
        if kind == "swish":
            return self.node("Mul", x, self.node("Sigmoid", x))
        if kind == "gelu":
            one_more = self.node("Add", self.node("Erf", self.node("Div", x, self.constant(2**0.5))), self.constant(1))
            return self.node("Mul", self.node("Mul", x, one_more), self.constant(0.5))
        return self.node(kind, x)

    def conv(self, x: str, before: int, after: int, size: int, axes: int, stride: int = 1, groups: int = 1) -> str:
        weights = self.weight(after, before // groups, *[size] * axes)
        x = self.node("Conv", x, weights, pads=[size // 2] * 2 * axes, strides=[stride] * axes, group=groups)
        if self.random.random() < 0.4:
            return self.node("BatchNormalization", x, *(self.weight(after) for _ in range(4)))
        return x

    def dense(self, x: str, before: int, after: int) -> str:
        return self.node("Add", self.node("MatMul", x, self.weight(before, after)), self.weight(after))


class Network(NamedTuple):
    shape: tuple[int, ...]  # of its input, `x`
    outputs: list[str]


def _block(b: Builder, x: str, width: int, axes: int) -> str:
    kind = b.pick("residual", "inverted", "branches", "gated", "normalized")
    if kind == "residual":
        return b.node("Add", x, b.conv(b.activation(b.conv(x, width, width, 3, axes)), width, width, 1, axes))
    if kind == "inverted":
        wide = b.activation(b.conv(x, width, 4 * width, 1, axes))
        wide = b.activation(b.conv(wide, 4 * width, 4 * width, 3, axes, groups=4 * width))
        return b.node("Add", x, b.conv(wide, 4 * width, width, 1, axes))
    if kind == "branches":
        pooled = b.node(b.pick("MaxPool", "AveragePool"), x, kernel_shape=[3] * axes, pads=[1] * 2 * axes)
        joined = b.node("Concat", x, pooled, b.activation(b.conv(x, width, width, 3, axes, groups=2)), axis=1)
        return b.conv(joined, 3 * width, width, 1, axes)
    if kind == "gated":
        return b.node("Mul", x, b.node("Sigmoid", b.conv(b.node("GlobalAveragePool", x), width, width, 1, axes)))
    return b.activation(b.node("InstanceNormalization", x, b.weight(width), b.weight(width)))


def _convolutional(b: Builder, axes: int, length: int, decodes: bool) -> Network:
    width, skips = b.pick(8, 12, 16, 24, 32), []
    x = b.activation(b.conv("x", 3, width, 3, axes))
    for _ in range(b.pick(2, 3) if decodes else b.pick(3, 4, 5)):
        skips.append((x, width))
        x, width = b.activation(b.conv(x, width, 2 * width, 3, axes, stride=2)), 2 * width
        for _ in range(b.pick(1, 2)):
            x = _block(b, x, width, axes)
    for skip, narrow in reversed(skips if decodes else []):
        if mode := b.pick("nearest", "linear", ""):
            scales = b.constant([1, 1, *[2] * axes], np.float32)
            x = b.node("Resize", b.conv(x, width, narrow, 1, axes), "", scales, mode=mode)
        else:
            x = b.node(
                "ConvTranspose", x, b.weight(width, narrow, *[4] * axes), strides=[2] * axes, pads=[1] * 2 * axes
            )
        x, width = b.activation(b.conv(b.node("Concat", x, skip, axis=1), 2 * narrow, narrow, 1, axes)), narrow
    if decodes:
        x = b.node("Softmax", b.conv(x, width, 4, 1, axes), axis=1)
    else:
        x = b.node("Gemm", b.node("Flatten", b.node("GlobalAveragePool", x)), b.weight(1000, width), transB=1)
    return Network((b.pick(1, 1, 2), 3, *[length] * axes), [x])


def _transformer(b: Builder) -> Network:
    heads, x = b.pick(2, 4, 6), "x"
    width, split = 64 * heads, b.ints(0, 0, heads, 64)
    for _ in range(b.pick(2, 3, 4)):
        normal = b.node("LayerNormalization", x, b.weight(width), b.weight(width))
        query, key, value = (
            b.node("Transpose", b.node("Reshape", b.dense(normal, width, width), split), perm=order)
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        scores = b.node("Softmax", b.node("Div", b.node("MatMul", query, key), b.constant(8)))
        mixed = b.node("Transpose", b.node("MatMul", scores, value), perm=[0, 2, 1, 3])
        x = b.node("Add", x, b.dense(b.node("Reshape", mixed, b.ints(0, 0, width)), width, width))
        x = b.node("Add", x, b.dense(b.activation(b.dense(x, width, 4 * width)), 4 * width, width))
    return Network((b.pick(1, 2), b.pick(64, 300, 700), width), [x])


def _perceptron(b: Builder) -> Network:
    widths, x = [b.pick(300, 512, 1024, 2000, 3072) for _ in range(b.pick(3, 5, 8))], "x"
    for before, after in pairwise(widths):
        x = b.activation(b.dense(x, before, after))
    return Network((b.pick(1, 32, 200), widths[0]), [x])


def _recurrent(b: Builder) -> Network:
    (op, gates), hidden, ways = b.pick(("LSTM", 4), ("GRU", 3)), b.pick(64, 128, 256), b.pick(1, 2)
    x, width = "x", 80
    for _ in range(b.pick(1, 2, 3)):
        weights = b.weight(ways, gates * hidden, width), b.weight(ways, gates * hidden, hidden)
        x = b.node(op, x, *weights, hidden_size=hidden, direction="forward" if ways == 1 else "bidirectional")
        x, width = b.node("Reshape", b.node("Transpose", x, perm=[0, 2, 1, 3]), b.ints(0, 0, -1)), ways * hidden
    return Network((b.pick(200, 500), b.pick(4, 8), 80), [b.node("LogSoftmax", b.dense(x, width, 500))])


def _looping(b: Builder) -> Network:
    """A Scan or a Loop over the first axis, with state, whose body is a small perceptron."""
    trips, rows, width = b.pick(4, 30), b.pick(128, 512), b.pick(128, 256)
    is_scan, outer, b.nodes = b.pick(True, False), b.nodes, []
    piece = "piece" if is_scan else b.node("Gather", "x", "trip")
    state = b.node("Add", "state", b.dense(b.activation(b.dense(piece, width, 4 * width)), 4 * width, width))
    results = [*([] if is_scan else [b.node("Identity", "going")]), state, b.node("Tanh", state)]
    inputs = [helper.make_tensor_value_info(name, b.element, (rows, width)) for name in ("state", "piece")]
    if not is_scan:
        kinds = (("trip", TensorProto.INT64), ("going", TensorProto.BOOL))
        inputs = [*(helper.make_tensor_value_info(name, kind, ()) for name, kind in kinds), inputs[0]]
    body = helper.make_graph(b.nodes, "body", inputs, [onnx.ValueInfoProto(name=name) for name in results])
    b.nodes, first = outer, b.weight(rows, width)
    if is_scan:
        b.nodes.append(helper.make_node("Scan", [first, "x"], ["last", "all"], body=body, num_scan_inputs=1))
    else:
        limits = b.constant(trips, np.int64), b.constant(True, np.bool_)
        b.nodes.append(helper.make_node("Loop", [*limits, first], ["last", "all"], body=body))
    return Network((trips, rows, width), ["last", b.node("Abs", "all")])


def _tangle(b: Builder) -> Network:
    """Tensors of many sizes with long lives, and hardly a weight."""
    rows, made = b.pick(512, 1500), [("x", 512)]
    for _ in range(b.pick(15, 40)):
        (x, width), (other, other_width) = b.pick(*made[-3:]), b.pick(*made)
        kind = b.pick("unary", "unary", "join", "cut", "select", "center", "transpose")
        if kind == "join" and width + other_width <= 4096:
            made.append((b.node("Concat", x, other, axis=1), width + other_width))
        elif kind == "cut" and width > 200:
            made.append((b.node("Slice", x, b.ints(0), b.ints(width * 2 // 3), b.ints(1)), width * 2 // 3))
        elif kind == "select":
            made.append((b.node("Where", b.node("Greater", x, b.constant(0.5)), x, b.node("Neg", x)), width))
        elif kind == "center":
            made.append((b.node("Sub", x, b.node("ReduceMean", other, axes=[1])), width))
        elif kind == "transpose":
            made.append((b.node("Transpose", b.node("Softmax", b.node("Transpose", x))), width))
        else:
            made.append((b.activation(x), width))
    read = {name for node in b.nodes for name in node.input}
    ends = [name for name, _ in made if name not in read]
    return Network((rows, 512), [*(b.node("ReduceMax", name, axes=[1]) for name in ends[:-1]), ends[-1]])


KINDS: dict[str, Callable[[Builder], Network]] = {
    "classifier": lambda b: _convolutional(b, 2, b.pick(128, 224, 384), decodes=False),
    "U-Net": lambda b: _convolutional(b, 2, b.pick(192, 256, 400), decodes=True),
    "audio": lambda b: _convolutional(b, 1, b.pick(16_000, 64_000), decodes=b.pick(True, False)),
    "transformer": _transformer,
    "perceptron": _perceptron,
    "recurrent": _recurrent,
    "loop": _looping,
    "tangle": _tangle,
}


class Generated(NamedTuple):
    title: str
    path: Path
    dims: dict[str, int]


def generate(seed: int, folder: Path) -> Generated:
    """The seed chooses the kind, the element type, whether a dimension is open, and where the weights lie."""
    kind, chance = list(KINDS)[seed % len(KINDS)], random.Random(-seed - 1)
    is_half, is_open, is_beside = (chance.random() < share for share in (0.2, 0.5, 0.25))
    b = Builder(seed, np.float16 if is_half else np.float32)
    (first, *rest), outputs = KINDS[kind](b)
    source = helper.make_tensor_value_info("x", b.element, ("n" if is_open else first, *rest))
    graph = helper.make_graph(b.nodes, kind, [source], [onnx.ValueInfoProto(name=name) for name in outputs], b.weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    path = folder / f"{seed}.onnx"
    onnx.save(model, path, save_as_external_data=is_beside, location=f"{seed}.data")
    traits = [trait for trait, holds in (("float16", is_half), ("weights beside", is_beside)) if holds]
    return Generated(", ".join([f"{kind} {seed}", *traits]), path, {"n": first} if is_open else {})
