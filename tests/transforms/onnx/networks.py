"""Seeded random ONNX networks, and ways to cut and run them that owe nothing to the product's comparison."""

import random
import threading

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import engine
from engine.transforms.actions import Tally
from engine.transforms.cuts import Cut, actions_of
from engine.transforms.onnx.rewriter import OnnxRewriter
from engine.transforms.regions import region_of
from engine.transforms.rewriter import Methods
from engine.transforms.shrinking import Shrinker
from engine.transforms.stripes import StripeMode

IR_VERSIONS = {7: 3, 9: 4, 10: 5, 11: 6, 13: 7, 17: 8, 19: 9, 21: 10}


class Builder:
    def __init__(self, seed, opsets):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.opset = self.random.choice(opsets)
        self.nodes, self.weights, self.inputs = [], [], []

    def input(self, shape, dtype=TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(f"in{len(self.inputs)}", dtype, shape))
        return self.inputs[-1].name

    def constant(self, values, dtype=np.int64):
        self.weights.append(numpy_helper.from_array(np.array(values, dtype), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape, terms=1):
        return self.constant(self.numbers.normal(size=shape) / terms**0.5, np.float32)

    def node(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def listing(self, op, source, since, **lists):
        """An operator whose lists are inputs from some operator set on, and attributes before."""
        if self.opset < since:
            return self.node(op, source, **lists)
        return self.node(op, source, *map(self.constant, lists.values()))

    def model(self, *outputs):
        listed = [helper.make_tensor_value_info(each.name, each.data_type, each.dims) for each in self.weights]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in dict.fromkeys(outputs)]
        graph = helper.make_graph(self.nodes, "random", self.inputs + listed * (self.opset < 9), results, self.weights)
        imports = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, ir_version=IR_VERSIONS[self.opset], opset_imports=imports)

    def shape(self, name):
        model = onnx.shape_inference.infer_shapes(self.model(name))
        return [dim.dim_value for dim in model.graph.output[0].type.tensor_type.shape.dim]


def _window(build, lengths, dilates):
    pick = build.random.choice
    kernel = [pick([size for size in (1, 2, 3, 3, 5) if 2 * size <= max(length, 2)]) for length in lengths]
    dilations = [pick([1, 1, 2]) if dilates else 1 for _ in lengths]
    settings = {"kernel_shape": kernel, "strides": [pick([1, 1, 2, 3]) if length > 12 else 1 for length in lengths]}
    if max(dilations) > 1:
        settings["dilations"] = dilations
    elif pick([True, False]) and all(map(int.__ge__, kernel, settings["strides"])):
        return settings | {"auto_pad": pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    return settings | {"pads": [build.random.randrange(size) for size in kernel * 2]}


def _convolve(build, source, shape, made=None, settings=None):
    made = made or build.random.choice([4, 8, 24, 32, shape[1]])
    groups = build.random.choice([each for each in (1, 1, 2, shape[1]) if not made % each and not shape[1] % each])
    settings = settings or _window(build, shape[2:], dilates=True)
    filters = (shape[1] // groups, *settings["kernel_shape"])
    weights = build.weight(made, *filters, terms=np.prod(filters))
    return build.node("Conv", source, weights, build.weight(made), group=groups, **settings)


def _layer(build, source):
    pick, shape = build.random.choice, build.shape(source)
    channels, rank = shape[1], len(shape) - 2
    same = {"kernel_shape": [3] * rank, "pads": [1] * 2 * rank}
    kind = pick(["conv", "conv", "conv", "pool", "residual", "branches", "normalise", "pad", "resize", "up", "gate"])
    if kind == "pool":
        settings = _window(build, shape[2:], dilates=False)
        settings |= {"ceil_mode": pick([0, 1])} if build.opset >= 19 and "pads" in settings else {}
        if pick([True, False]):
            return build.node("MaxPool", source, **settings)
        return build.node("AveragePool", source, count_include_pad=pick([0, 1]), **settings)
    if kind == "residual":
        wide = build.node("Relu", _convolve(build, source, shape, 4 * channels, same))
        return build.node("Add", source, _convolve(build, wide, build.shape(wide), channels, same))
    if kind == "branches":
        branches = _convolve(build, source, shape, None, same), build.node("MaxPool", source, **same), source
        return build.node("Concat", *branches, axis=1)
    if kind == "normalise":
        variance = build.constant(build.numbers.uniform(0.5, 2, channels), np.float32)
        return build.node("BatchNormalization", source, *(build.weight(channels) for _ in range(3)), variance)
    if kind == "pad" and min(shape[2:]) > 2:
        pads = [each for _ in range(2) for each in (0, 0, *(pick([0, 1, 2]) for _ in range(rank)))]
        padded = build.listing("Pad", source, 11, pads=pads)
        build.nodes[-1].attribute.append(helper.make_attribute("mode", pick(["constant", "edge", "reflect"])))
        return padded
    if kind == "resize" and build.opset >= 10 and max(shape[2:]) < 40:
        scales = build.constant([1, 1, *(pick([2, 3]) for _ in range(rank))], np.float32)
        region = [build.constant([], np.float32)] * (build.opset > 10)
        return build.node("Resize", source, *region, scales, mode=pick(["nearest", "linear"][:rank]))
    if kind == "up" and max(shape[2:]) < 40:
        size = pick([2, 3, 4])
        settings = {"strides": [2] * rank, "pads": [pick([0, 1]) for _ in range(2 * rank)]} if size > 2 else {}
        extra = [pick([0, 1]) * bool(settings) for _ in range(rank)]
        weights = build.weight(channels, 8, *[size] * rank, terms=channels * size)
        return build.node("ConvTranspose", source, weights, output_padding=extra, **settings)
    if kind == "gate":
        return build.node("Mul", source, build.node("Sigmoid", build.node("GlobalAveragePool", source)))
    return build.node(pick(["Relu", "Tanh", "LeakyRelu"]), _convolve(build, source, shape))


def convolutional(seed, rank=2):
    build = Builder(seed, list(IR_VERSIONS))
    lengths = [build.random.randint(15, 40) if rank == 2 else build.random.randint(60, 300) for _ in range(rank)]
    shape = [build.random.choice([1, 1, 2]), build.random.choice([1, 2, 3]), *lengths]
    tensors = [_convolve(build, build.input(shape), shape, 32)]
    for _ in range(build.random.randint(2, 6)):
        tensors.append(_layer(build, tensors[-1]))
    heads = tensors[-1], *build.random.sample(tensors, build.random.randint(0, 1))
    pointwise = {"kernel_shape": [1] * rank}
    return build.model(*(_convolve(build, each, build.shape(each), 2, pointwise) for each in heads))


def audio(seed):
    return convolutional(seed, rank=1)


def _normalised(build, source, width):
    if build.opset >= 17:
        return build.node("LayerNormalization", source, build.weight(width), build.weight(width))
    centred = build.node("Sub", source, build.node("ReduceMean", source, axes=[-1]))
    variance = build.node("ReduceMean", build.node("Pow", centred, build.constant(2, np.float32)), axes=[-1])
    deviation = build.node("Sqrt", build.node("Add", variance, build.constant(1e-5, np.float32)))
    return build.node("Mul", build.node("Div", centred, deviation), build.weight(width))


def _dense(build, source, read, made):
    return build.node("Add", build.node("MatMul", source, build.weight(read, made, terms=read)), build.weight(made))


def _reshaped(build, source, *rest):
    """The first two lengths are kept in one of the ways that exporters have."""
    if build.random.random() < 0.5:
        return build.node("Reshape", source, build.constant([0, 0, *rest]))
    front = build.listing("Slice", build.node("Shape", source), 10, starts=[0], ends=[2])
    return build.node("Reshape", source, build.node("Concat", front, build.constant(rest), axis=0))


def _attend(build, source, mask, heads, width):
    query, key, value = (_reshaped(build, _dense(build, source, width, width), heads, -1) for _ in range(3))
    value = build.node("Transpose", value, perm=[0, 2, 1, 3])
    if build.opset >= 13 and build.random.random() < 0.3:
        scores = build.node("Einsum", query, key, equation="bqhd,bkhd->bhqk")
    else:
        query, key = build.node("Transpose", query, perm=[0, 2, 1, 3]), build.node("Transpose", key, perm=[0, 2, 3, 1])
        scores = build.node("MatMul", query, key)
    shares = build.node("Softmax", build.node("Add", scores, mask), axis=3)
    mixed = build.node("Transpose", build.node("MatMul", shares, value), perm=[0, 2, 1, 3])
    return _dense(build, _reshaped(build, mixed, width), width, width)


def attention(seed):
    build = Builder(seed, list(IR_VERSIONS))
    pick = build.random.choice
    batch, tokens, heads = pick([1, 1, 2, 3]), build.random.randint(17, 80), pick([1, 2, 4])
    width = heads * pick([4, 6])
    hidden = build.input([batch, tokens, width])
    kind = pick([[batch, 1, 1, tokens], [1, 1, tokens, tokens], [tokens, tokens], [tokens], [heads, tokens, tokens]])
    mask = build.input(kind) if pick([True, False]) else build.weight(*kind)
    is_normalised_first, wide = pick([True, False]), width * pick([4, 16])
    for _ in range(pick([1, 2])):
        for block in (
            lambda source: _attend(build, source, mask, heads, width),
            lambda source: _dense(build, build.node("Tanh", _dense(build, source, width, wide)), wide, width),
        ):
            if is_normalised_first:
                hidden = build.node("Add", hidden, block(_normalised(build, hidden, width)))
            else:
                hidden = _normalised(build, build.node("Add", hidden, block(hidden)), width)
    if pick([True, False]):
        hidden = build.node(
            "ReduceMax", _dense(build, hidden, width, 200), **({"axes": [2]} if build.opset < 18 else {})
        )
    return build.model(hidden)


def feed_forward(rows=64, opset=17, middle="Relu", **attributes):
    """Rows of 8 numbers are widened to 256 and narrowed again."""
    build = Builder(0, [opset])
    wide = build.node("MatMul", build.input([rows, 8]), build.weight(8, 256))
    return build.model(build.node("MatMul", build.node(middle, wide, **attributes), build.weight(256, 8, terms=256)))


KINDS = {"images": convolutional, "audio": audio, "attention": attention}


def outputs_of(content, dims=None, optimised=True):
    """On inputs that depend only on their names' order and their shapes."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session, numbers = onnxruntime.InferenceSession(content, options), np.random.default_rng(1)
    feeds = {}
    for each in session.get_inputs():
        dtype, shape = each.type[len("tensor(") : -1], [(dims or {}).get(length, length) for length in each.shape]
        values = numbers.normal(size=shape) if "float" in dtype else numbers.integers(5, size=shape)
        feeds[each.name] = values.astype("float32" if dtype == "float" else dtype)
    return dict(zip((each.name for each in session.get_outputs()), session.run(None, feeds), strict=True))


def largest_difference(expected, found):
    """As a share of each output's largest element."""
    assert [(name, each.shape) for name, each in found.items()] == [(n, each.shape) for n, each in expected.items()]
    pairs = [(expected[name].astype(float), found[name].astype(float)) for name in expected]
    return max(np.abs(ours - theirs).max() / max(np.abs(ours).max(), 1e-30) for ours, theirs in pairs)


def rewriter_for(model, **sizes):
    return OnnxRewriter(engine.load(model, **sizes), engine.Options(strategy="greedy"), Methods(), threading.Event())


def forced(rewriter, start, stop, axis, length):
    """The draft with this region cut into pieces of this length, whatever that saves; None if it cannot be."""
    region = region_of(rewriter.flow, rewriter.passage, start, stop, axis)
    if region is None:
        return None
    whole = rewriter.flow.tensors[rewriter.flow.operations[stop - 1].outputs[0]].shape[axis]
    cut = Cut(region, StripeMode(), (*range(0, whole, length), whole), Tally())
    return rewriter.write(actions_of(rewriter, [cut]))


def randomly_cut(model, seed, count):
    """Files with one random cut each. The search would choose few of them, but all must be right."""
    rewriter, generator = rewriter_for(model), random.Random(seed)
    flow = rewriter.flow
    for _ in range(20 * count):
        stop = generator.randint(1, len(flow.operations))
        shape = flow.tensors[flow.operations[stop - 1].outputs[0]].shape
        if not shape:
            continue
        axis = generator.randrange(len(shape))
        length = max(1, shape[axis] // generator.randint(2, 7))
        if count and (draft := forced(rewriter, generator.randrange(stop), stop, axis, length)):
            count -= 1
            yield rewriter.as_one_file(rewriter.finish(draft))


def tightest(model, options=None, **sizes):
    """The cut with the lowest peak. In a small network it shows in no process, so `shrink` would not take it."""
    shrinker = Shrinker(engine.load(model, **sizes), options or engine.Options())
    shrinker.smallest()
    return min((shrinker.original, *shrinker.planned.values()), key=lambda choice: choice.plan.peak).build()
