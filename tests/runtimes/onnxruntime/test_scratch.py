"""Kernels at extreme shapes, against the most MiB that fresh processes were seen to grow by in ONNX Runtime 1.32."""

import pytest

import engine
from engine.runtimes.onnxruntime.settings import Settings
from tests.formats.onnx.models import parse
from tests.runtimes.onnxruntime.networks import MIB, footprint_of

QKV = "float[1, 4, 1024, 32] q, float[1, 4, 1024, 32] k, float[1, 4, 1024, 32] v"
JOINED = QKV.replace("4, 1024, 32", "1024, 128")
SPLIT_KEYS = "float[1, 3000, 8] q, float[1, 1, 3000, 8] k, float[1, 1, 3000, 8] v"
SCATTERED = "float[1000000, 2, 2] x, int64[1000000, 2, 2] i, float[1000000, 2, 2] u"


def ram_of(text, opset=23):
    return footprint_of(engine.load(parse(text, opset)), Settings())


@pytest.mark.parametrize(
    ("inputs", "node", "recorded"),
    [
        (QKV, "Attention<is_causal = 1>(q, k, v)", 46.2),
        (QKV.replace("float", "float16"), "Attention<is_causal = 1>(q, k, v)", 41.7),
        (JOINED, "com.microsoft.MultiHeadAttention<num_heads = 4, unidirectional = 1>(q, k, v)", 51.9),
        (SPLIT_KEYS, "com.microsoft.MultiHeadAttention<num_heads = 1>(q, k, v)", 49.6),
        ("float[1000000, 2, 2] a, float[1000000, 2, 2] b", "MatMul(a, b)", 163.9),
        ("float[400000, 2, 2] a, float[2] b", "MatMul(a, b)", 96.3),
        ("uint8[400000, 2, 2] a, uint8[400000, 2, 2] b", "MatMulInteger(a, b)", 102.0),
        ("float[4, 500, 500] x", "NonZero(x)", 107.6),
        (SCATTERED, 'ScatterElements<axis = 1, reduction = "add">(x, i, u)', 164.0),
    ],
)
def test_the_figure_is_above_what_was_measured(inputs, node, recorded):
    ram = ram_of(f"g ({inputs}) => (y) {{ y = {node} }}")
    assert not ram.has_unknown_part
    assert 1 <= ram.total / MIB / recorded < 2.5


def test_a_matrix_times_a_vector_is_a_product_for_each_row():
    assert ram_of("g (float[100000, 3] a, float[3] b) => (y) { y = MatMul(a, b) }").costs[0].scratch >= 88 * 100000


def test_a_batch_times_one_matrix_is_one_product():
    assert ram_of("g (float[100000, 2, 2] a, float[2, 2] b) => (y) { y = MatMul(a, b) }").parts["scratch"] < 1024


def test_reducing_an_axis_of_length_one_takes_an_offset_for_each_result():
    ram = ram_of("g (float[100000, 1, 1] x) => (y) <int64[1] axes = {1}> { y = ReduceL1(x, axes) }")
    assert ram.costs[0].scratch >= 8 * 100000


def test_constants_are_folded_in_a_branch_that_is_never_taken():
    def loading(node):
        weight = f"float[4096] w = {{{', '.join(['1'] * 4096)}}}"
        branches = f"then_branch = t () => (a) {{ a = Sin(x) }}, else_branch = e () => (b) {{ b = {node} }}"
        nodes = f"z = Add(x, w)  r = If<{branches}>(c)  y = Add(z, r)"
        return ram_of(f"g (float[4096] x) => (y) <bool c = {{1}}, {weight}> {{ {nodes} }}").parts["loading"]

    assert loading("Cos(w)") - loading("Cos(x)") >= 4 * 4096
