"""Single operators with random attributes: the planned type and shape against what ONNX Runtime produces."""

import random
from collections import Counter
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from engine.base.errors import InputError
from tests.formats.onnx.models import graph_of

onnxruntime = pytest.importorskip("onnxruntime")

MS = "com.microsoft."
ML = "ai.onnx.ml."
QUANTISED = (np.float32(0.5), np.uint8(0))  # a scale and a zero point


class Fed(NamedTuple):
    """An input that arrives at run time. Any other is a weight."""

    array: np.ndarray


class Case(NamedTuple):
    op: str
    inputs: list
    attributes: dict | None = None
    outputs: int = 1
    opset: int = 21


def fed(*shape, dtype=np.float32):
    return Fed(np.ones(shape, dtype))


def codes(*shape):
    return fed(*shape, dtype=np.uint8)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def some(pick, **attributes):
    return {name: value for name, value in attributes.items() if pick.random() < 0.5}


def window(pick):
    kernel = [pick.randint(1, 4), pick.randint(1, 4)]
    padding = pick.choice([{"auto_pad": "SAME_UPPER"}, {"pads": [pick.randrange(length) for length in kernel * 2]}])
    return {"kernel_shape": kernel, "strides": [pick.randint(1, 4), pick.randint(1, 4)]} | padding


def windows(pick):
    image = (1, 7, pick.randint(4, 12), pick.randint(4, 12))
    pool = window(pick) | some(pick, ceil_mode=1)
    layout = some(pick, channels_last=1)
    yield Case("MaxPool", [fed(*image)], pool, outputs=2, opset=pick.choice([12, 22]))
    yield Case("AveragePool", [fed(*image)], pool, opset=pick.choice([11, 22]))
    yield Case(MS + "NhwcMaxPool", [codes(*image)], pool)
    yield Case(MS + "QLinearAveragePool", [codes(*image), *QUANTISED * 2], pool | layout)
    yield Case(MS + "QLinearGlobalAveragePool", [codes(*image), *QUANTISED * 2], layout)
    conv = window(pick)
    kernel = conv["kernel_shape"]
    yield Case(MS + "FusedConv", [fed(*image), fed(3, 7, *kernel)], conv | {"activation": "Relu"})
    weights = np.ones((3, 7, *kernel), np.uint8)
    yield Case(MS + "QLinearConv", [codes(1, 7, 9, 7), *QUANTISED, weights, *QUANTISED * 2], conv | layout)
    extras = some(pick, output_shape=[pick.randint(3, 12), 4], output_padding=[1, 0])
    yield Case("ConvTranspose", [fed(*image), fed(7, 3, *kernel)], conv | extras)


def computed_shapes(pick):
    image, scales = fed(1, 1, pick.randint(4, 40), 30), floats(1, 1, pick.choice([1.1, 1.7, 2.3]), 1.9)
    yield Case("Resize", [image, None, floats(0.7, 0.9)], {"axes": [-1, 2]})
    yield Case("Resize", [image, scales], opset=10)
    yield Case("Upsample", [image], {"scales": scales.tolist()}, opset=7)
    start, end = (pick.choice([pick.randint(-9, 9), 2**63 - 1, -(2**63), 2**31 - 1]) for _ in range(2))
    yield Case("Slice", [fed(6, 5), ints(start), ints(end), ints(-1), ints(pick.choice([1, 2, -1, -2]))])
    yield Case("Slice", [fed(6, 5)], {"starts": [start], "ends": [end]} | some(pick, axes=[1]), opset=9)
    yield Case("Range", [floats(pick.randint(-9, 9) / 10) for _ in range(2)] + [floats(pick.choice([0.1, -0.1]))])
    yield Case("Squeeze", [fed(1, 3, 1), pick.choice([ints(), ints(-1)])])
    yield Case("Pad", [fed(3, 4), ints(1, 2), None, np.array([pick.randint(-2, 1)], np.int32)])
    yield Case("TopK", [fed(3, 5), ints(pick.randint(0, 2))], some(pick, axis=0), outputs=2)
    yield Case("NonZero", [floats(1, 0, 2)])
    yield Case("Einsum", [fed(1, 3, 4), fed(2, 4, 5)], {"equation": pick.choice(["bij,bjk->bik", "...ij,...jk"])})


def normalizations(pick):
    data, row = fed(2, 4, 4), fed(4)
    yield Case("Dropout", [data], outputs=2, opset=pick.choice([7, 10, 13]))
    yield Case("BatchNormalization", [data, *[row] * 4], outputs=5, opset=9)
    yield Case("LayerNormalization", [data, row, row], outputs=3, opset=pick.choice([12, 17]))
    yield Case("SimplifiedLayerNormalization", [data, row], outputs=2)
    yield Case(MS + "SkipLayerNormalization", [data, data, row, row])
    yield Case(MS + "FastGelu", [data, row])
    yield Case("GreaterOrEqual", [row, data], opset=12)


def classical(pick):
    rows, classes = fed(5, 2), pick.choice([2, 3, 4])
    labels, pairs = list(range(classes)), classes * (classes - 1) // 2
    yield Case(ML + "Scaler", [fed(2, 3, dtype=np.int64)], {"offset": [1.0], "scale": [1.0]})
    yield Case(ML + "LinearRegressor", [fed(5, 1)], {"coefficients": [1.0, 1.0], "targets": 2})
    linear = {"coefficients": [1.0] * 2 * classes, "intercepts": [0.0] * classes, "classlabels_ints": labels}
    yield Case(ML + "LinearClassifier", [rows], linear, outputs=2)
    yield Case(ML + "ArrayFeatureExtractor", [pick.choice([rows, fed(2)]), ints(1, 0, 1)])
    yield Case(ML + "FeatureVectorizer", [rows, rows], {"inputdimensions": [2, 2]})
    yield Case(ML + "OneHotEncoder", [fed(5, 1, dtype=np.int64)], {"cats_int64s": labels})
    kernel = {"kernel_type": "RBF", "kernel_params": [1.0, 0.0, 3.0], "support_vectors": [1.0] * 2 * classes}
    regressor = {"n_supports": classes, "coefficients": [1.0] * classes, "rho": [0.0]}
    yield Case(ML + "SVMRegressor", [rows], kernel | regressor)
    vectors = {"vectors_per_class": [1] * classes, "coefficients": [1.0] * 2 * pairs, "rho": [0.0] * pairs}
    odds = pick.choice([{}, {"prob_a": [1.0] * pairs, "prob_b": [1.0] * pairs}])
    yield Case(ML + "SVMClassifier", [rows], kernel | vectors | odds | {"classlabels_ints": labels}, outputs=2)
    leaf = {f"nodes_{name}ids": [0] for name in ("tree", "node", "feature", "truenode", "falsenode")}
    leaf |= {"nodes_modes": ["LEAF"], "nodes_values": [0.0]}
    weights = {"treeids": [0], "nodeids": [0], "ids": [0], "weights": [1.0]}
    by_class, by_target = ({f"{kind}_{name}": value for name, value in weights.items()} for kind in ("class", "target"))
    yield Case(ML + "TreeEnsembleClassifier", [rows], leaf | by_class | {"classlabels_int64s": labels}, outputs=2)
    yield Case(ML + "TreeEnsembleRegressor", [rows], leaf | by_target | {"n_targets": classes})


def quantised(pick):
    scale, weights = QUANTISED[0], np.ones((3, 5), np.uint8)
    requantised = pick.choice([(), (None, *QUANTISED)])
    yield Case(MS + "QLinearAdd", [codes(3, 1), *QUANTISED, codes(2, 1, 4), *QUANTISED * 2])
    yield Case(MS + "QLinearConcat", [*QUANTISED, codes(3, 1), *QUANTISED, codes(3, 4), *QUANTISED], {"axis": -1})
    yield Case(MS + "QLinearWhere", [fed(3, 1, dtype=bool), codes(2), *QUANTISED, codes(4, 1, 1), *QUANTISED * 2])
    yield Case(MS + "QGemm", [codes(4, 3), *QUANTISED, codes(5, 3), *QUANTISED, *requantised], {"transB": 1})
    yield Case(MS + "QuantizeLinear", [fed(2, 3), scale, pick.choice([None, np.int8(0)])])
    yield Case(MS + "DequantizeLinear", [codes(2, 3), scale])
    yield Case(MS + "DynamicQuantizeMatMul", [fed(2, 4, 3), weights, scale])
    yield Case(MS + "MatMulIntegerToFloat", [codes(2, 4, 3), weights, scale, scale])
    blocks = {"K": 32, "N": 5, "bits": 4, "block_size": 32}
    yield Case(MS + "MatMulNBits", [fed(2, 3, 32), np.ones((5, 1, 16), np.uint8), np.ones(5, np.float32)], blocks)
    table = [np.ones((6, 16), np.uint8), fed(2, 3, dtype=np.int64), np.ones((6, 1), np.float32)]
    yield Case(MS + "GatherBlockQuantized", table, pick.choice([{"block_size": 32}, {"block_size": 16, "bits": 8}]))


def attention(pick):
    length, past, heads = pick.randint(1, 3), pick.randint(1, 4), {"num_heads": 2}
    cache = fed(2, 2, 2, past, 4)
    yield Case(MS + "Attention", [fed(2, length, 8), fed(8, 24), fed(24), None, cache], heads, outputs=2)
    yield Case(MS + "QAttention", [codes(2, length, 8), codes(8, 24), fed(24), QUANTISED[0], QUANTISED[0]], heads)
    yield Case(MS + "MultiHeadAttention", [fed(2, length, 8), fed(2, 5, 8), fed(2, 5, 4)], heads, outputs=3)
    total, cache = length + past, fed(1, 1, pick.choice([past, 9]), 8)
    grouped = [fed(1, length, 32), None, None, cache, cache, np.array([total - 1], np.int32), np.int32(total)]
    yield Case(MS + "GroupQueryAttention", grouped, heads | {"kv_num_heads": 1}, outputs=3)
    yield Case(MS + "GroupQueryAttention", grouped, heads | {"kv_num_heads": 1, "qk_output": 1}, outputs=4)
    window = {"kv_num_heads": 1, "sliding_window_cache": 1, "local_window_size": cache.array.shape[2]}
    yield Case(MS + "GroupQueryAttention", [*grouped[:5], np.int32([39]), np.int32(40)], heads | window, outputs=3)
    token, cache, used = fed(1, 1, 8), fed(1, 2, 9, 4), np.int32([past])
    yield Case(MS + "MultiHeadAttention", [*[token] * 3, None, None, None, cache, cache], heads, outputs=4)
    yield Case(MS + "MultiHeadAttention", [*[token] * 3, None, None, None, cache, cache, used], heads, outputs=3)
    yield Case(MS + "MultiHeadAttention", [fed(1, length, 8), cache, cache], heads)
    shared = heads | {"past_present_share_buffer": 1}
    masked = [*[token] * 3, None, None, cache, cache, used]
    yield Case(MS + "DecoderMaskedMultiHeadAttention", masked, shared | {"output_qk": 1}, outputs=4)
    yield Case(MS + "Attention", [fed(2, length, 8), fed(8, 20), fed(20)], heads | {"qkv_hidden_sizes": [8, 8, 4]})
    table, row = np.ones((5, 4), np.float32), np.ones(4, np.float32)
    embedding = [fed(2, length, dtype=np.int32), None, table, table, None, row, row]
    yield Case(MS + "EmbedLayerNormalization", embedding, outputs=2)
    transposed = some(pick, transA=1, transBatchA=1)
    yield Case(MS + "FusedMatMul", [fed(*pick.choice([(2, 3, 3), (3, 2, 3), (2, 3, 4)])), fed(2, 3, 5)], transposed)


def model_of(case, open_shapes):
    """With open shapes the runtime's kernel decides, and not the same schema rule that is under test."""
    domain, _, op_type = case.op.rpartition(".")
    names = ["" if value is None else f"in{index}" for index, value in enumerate(case.inputs)]
    outputs = [f"out{index}" for index in range(case.outputs)]
    graph = onnx.GraphProto(name="g", output=[onnx.ValueInfoProto(name=name) for name in outputs])
    if "Attention" in op_type:  # the runtime cannot infer the type of the scores
        for value in graph.output[3:]:
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    graph.node.append(helper.make_node(op_type, names, outputs, domain=domain, **(case.attributes or {})))
    feeds = {}
    for name, value in zip(names, case.inputs, strict=True):
        if isinstance(value, Fed) or (name and open_shapes and not domain):
            array = feeds[name] = value.array if isinstance(value, Fed) else value
            shape = [None] * array.ndim if open_shapes else array.shape
            graph.input.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape))
        elif name:
            graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    opsets = [helper.make_opsetid(*entry) for entry in {domain: 1, "": case.opset}.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def produced(case):
    """None where the random attributes are not valid."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    model, feeds = model_of(case, open_shapes=True)
    try:
        results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    except Exception:
        return None
    return [(result.shape, result.dtype.name) for result in results]


@pytest.mark.parametrize("family", [windows, computed_shapes, normalizations, classical, quantised, attention])
def test_shapes_are_those_that_the_runtime_produces(tmp_path, family):
    pick = random.Random(0)
    compared = Counter()
    for case in (case for _ in range(15) for case in family(pick)):
        expected = produced(case)
        compared[case.op, len(case.inputs), case.outputs] += expected is not None
        if expected is not None:
            graph = graph_of(tmp_path, model_of(case, open_shapes=False)[0])
            assert [(graph.tensors[name].shape, graph.tensors[name].dtype) for name in graph.outputs] == expected, case
    assert all(compared.values()), compared


def grouped(new, past, total, *tables, head=16, **attributes):
    cache = fed(1, 1, past, head)
    inputs = [fed(1, new, 64), None, None, cache, cache, np.int32([max(total - 1, 0)]), np.int32(total), *tables]
    return Case(MS + "GroupQueryAttention", inputs, {"num_heads": 2, "kv_num_heads": 1, **attributes}, outputs=3)


def masked(length):
    inputs = [fed(1, 2, 8), fed(8, 24), fed(24), fed(1, length, dtype=np.int32), fed(2, 1, 2, 3, 4)]
    return Case(MS + "Attention", inputs, {"num_heads": 2}, outputs=2)


EDGES = [
    *(Case("Conv", [fed(*shape), fed(1, 1, 3)], {"strides": [2]}) for shape in [(0, 1, 5), (1, 1, 2), (1, 2, 5)]),
    *(Case("Conv", [fed(1, 1, 0), fed(1, 1, 3)], {"pads": [pad, pad]}) for pad in (1, 2)),
    *(Case("MaxPool", [fed(*shape)], {"kernel_shape": [1]}) for shape in [(0, 1, 2), (1, 1, 0)]),
    Case("GlobalAveragePool", [fed(1, 1, 0)]),
    *(Case("Gather", [fed(rows, 3), ints(1)]) for rows in (0, 1, 2)),
    *(Case(op, [fed(*shape)]) for op in ("ArgMax", "Softmax", "ReduceMax") for shape in [(0, 3), (3, 0)]),
    *(Case("LayerNormalization", [fed(*shape), fed(shape[1])]) for shape in [(0, 3), (3, 0)]),
    *(Case("Pad", [fed(0, 3), ints(1, 0, 1, 0)], {"mode": mode}) for mode in ("edge", "constant")),
    Case("Reshape", [fed(0, 4), ints(0, -1)]),
    *(grouped(*lengths) for lengths in [(0, 4, 4), (2, 0, 2), (1, 4, 9), (3, 4, 5), (3, 4, 2), (1, 4, 4)]),
    *(grouped(1, past, past + 1, fed(6, 8), fed(6, 8), do_rotary=1) for past in (5, 6)),
    grouped(1, 4, 5, head=8),
    *map(masked, (1, 4, 5, 7)),
]


@pytest.mark.parametrize("case", EDGES, ids=lambda case: case.op)
def test_sizes_are_refused_exactly_where_the_runtime_cannot_run(tmp_path, case):
    refusal = pytest.raises(InputError) if produced(case) is None else nullcontext()
    with refusal:
        graph_of(tmp_path, model_of(case, open_shapes=False)[0])
