"""Lengths are refused exactly where ONNX Runtime cannot run on them."""

from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from onnx import helper

import engine
from engine.base.errors import InputError
from tests.formats.onnx.models import decoder, parse

ROWS = "float[b, s, t] x, float[2] g"
STATE = "float[s, 2, t] x, float[1, {0}, 2] w, float[1, {0}, 3] r, float[1, b, 3] h"
NODES = [
    ("float[b, s, 8] x, float[b, t, 8] k", "y = Attention<q_num_heads = 2, kv_num_heads = 2>(x, k, k)"),
    ("float[b, s, 8] x, float[b, t, 8] k", "y = com.microsoft.MultiHeadAttention<num_heads = 2>(x, k, k)"),
    *((ROWS, f"y = com.microsoft.Skip{kind}LayerNormalization(x, x, g)") for kind in ("", "Simplified")),
    *((ROWS, f"y = {op}(x, g)") for op in ("LayerNormalization", "RMSNormalization", "PRelu")),
    *((ROWS, f"y = com.microsoft.{op}(x, g)") for op in ("BiasGelu", "FastGelu")),
    (ROWS, "y = InstanceNormalization(x, g, g)"),
    (ROWS, "y = BatchNormalization(x, g, g, g, g)"),
    (ROWS, 'to = Constant<value_ints = [2, 2, 4]>()  y = Resize(x, "", "", to)'),
    *(("float[b, s, t] x, float[2, 2, 2] w", f"y = {op}(x, w)") for op in ("ConvTranspose", "TensorScatter")),
    ("float[b, s, t] x, float[2, 2, 2] w", 'y = Conv<auto_pad = "SAME_UPPER">(x, w)'),
    *(
        (STATE.format(rows), f'y = {op}<hidden_size = 3>(x, w, r, "", "", h)')
        for op, rows in (("LSTM", 12), ("RNN", 3))
    ),
    ("float[b, s, t, 2] x, float[2, 2, 2, 2] grid", "y = GridSample(x, grid)"),
    ("float[b, s, t] x, int64[2, 2, 2] at", "y = GatherElements<axis = 1>(x, at)"),
    ("float[b, s, t] x, int64[2, 2, 2] at, float[2, 2, 2] new", "y = ScatterElements<axis = 1>(x, at, new)"),
    ("float[b, s, 4] boxes, float[2, t, 2] scores", "y = NonMaxSuppression(boxes, scores)"),
    ("float[b, s] x, float[2, t] w, float[2, 2] bias", "y = Gemm(x, w, bias)"),
]


def zeros(value, dims):
    kind = value.type.tensor_type
    shape = [dim.dim_value or dims[dim.dim_param] for dim in kind.shape.dim]
    return np.zeros(shape, helper.tensor_dtype_to_np_dtype(kind.elem_type))


@pytest.mark.parametrize(("inputs", "nodes"), NODES, ids=[nodes for _, nodes in NODES])
def test_a_length_is_accepted_if_the_runtime_accepts_it(inputs, nodes):
    onnxruntime = pytest.importorskip("onnxruntime")
    model, options = parse(f"g ({inputs}) => (y) {{ {nodes} }}", opset=24), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    ran = 0
    for name, length in product("bst", range(4)):
        dims, real, planned = dict.fromkeys("bst", 2) | {name: length}, None, None
        with suppress(Exception):
            real = session.run(None, {value.name: zeros(value, dims) for value in model.graph.input})[0].shape
        with suppress(InputError):
            planned = engine.load(model, dims=dims).content.tensors["y"].shape
        assert planned == real, dims
        ran += real is not None
    assert ran


@pytest.mark.parametrize(("op", "rows"), [("LSTM", 12), ("GRU", 9)])
def test_an_empty_batch_is_refused_where_it_would_end_the_runtimes_process(op, rows):
    model = parse(f"g ({STATE.format(rows).replace('s, 2', 's, b')}) => (y) {{ y = {op}<hidden_size = 3>(x, w, r) }}")
    with pytest.raises(InputError, match="a length of 0"):
        engine.load(model, dims={"b": 0, "s": 2, "t": 2})


def test_a_mask_that_is_too_short_can_be_given_its_own_shape():
    nodes = "at = Constant<value_ints = [0, 4]>()  y = Gather(mask, at)"
    with pytest.raises(InputError, match="`shapes` gives a mask a length of its own"):
        engine.load(parse(f"g (float[n] mask) => (y) {{ {nodes} }}"), dims={"n": 4})


def test_the_room_for_a_cache_whose_length_is_an_input_is_stated():
    text = decoder().replace("(float[1, new, 64] x,", "(int32 given, float[1, new, 64] x,")
    model = engine.load(
        parse(text.replace("last32, length32", "last32, given")), dims={"past": 5, "new": 2, "total": 7}
    )
    assert "'present_key' as 1x1x7x16" in model.notes[0]
