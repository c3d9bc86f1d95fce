"""Each operator is cut along every axis that its rule allows, and ONNX Runtime must give the same results."""

import re

import numpy as np
import onnx
import pytest

from engine.transforms.onnx.routes.table import RULES
from tests.formats.onnx.models import parse
from tests.transforms.onnx.networks import forced, largest_difference, outputs_of, rewriter_for

MATRIX, IMAGE, TOKENS = "float[7, 6] x", "float[2, 4, 9, 10] x", "float[2, 7, 8] x"
BYTES = "uint8[2, 4, 9, 10] x"
SCALE = "float s = {0.05}, uint8 z = {2}, int8 i = {0}"


def ints(**lists):
    return ", ".join(f"int64[{len(each)}] {name} = {{{str(each)[1:-1]}}}" for name, each in lists.items())


def scales(*factors):
    return f"float[{len(factors)}] f = {{{str(factors)[1:-1]}}}, float[0] none = {{}}"


# The axes that can be cut, the inputs, the nodes, the constants and the operator set.
CASES = [
    ("012", f"{TOKENS}, float[7, 1] b", "y = Add(x, b)"),
    ("012", "float[2, 1, 8] x, float[7, 1] b, float c", "y = Sum(x, b, c)"),
    ("0123", f"{IMAGE}, float[4, 1, 1] b", "y = PRelu(x, b)"),
    ("01", f"{MATRIX}, int32[3] b", "y = CastLike(x, b)"),
    ("01", MATRIX, "y, mask = Dropout(x)"),
    ("012", f"{TOKENS}, float[8] b", "y = com.microsoft.BiasGelu(x, b)"),
    ("0123", f"{BYTES}, uint8[4, 1, 1] b", "y = com.microsoft.QLinearAdd(x, s, z, b, s, z, s, z)", SCALE),
    ("0123", f"{BYTES}, float[9] s, uint8[9] z", "y = DequantizeLinear<axis = -2>(x, s, z)"),
    ("0", "uint8[7, 6] x, float[7, 2] s", "y = DequantizeLinear<axis = 1, block_size = 3>(x, s)"),
    ("0123", f"{IMAGE}, float[4] b", "y = BatchNormalization(x, b, b, b, v)", "float[4] v = {1, 2, 3, 4}"),
    ("01", f"{IMAGE}, float[4] b", "y = InstanceNormalization(x, b, b)"),
    ("0", f"{IMAGE}, float[4] b", "y = GroupNormalization<num_groups = 2>(x, b, b)"),
    ("01", IMAGE, "y = GlobalAveragePool(x)"),
    ("03", BYTES, "y = com.microsoft.QLinearGlobalAveragePool<channels_last = 1>(x, s, z, s, z)", SCALE),
    ("023", IMAGE, "y = LRN<size = 3>(x)"),
    ("01", f"{TOKENS}, float[8] b", "y, mean = LayerNormalization(x, b, b)"),
    ("0", f"{TOKENS}, float[7, 8] b", "y = LayerNormalization<axis = 1>(x, b)"),
    ("01", f"{TOKENS}, float[1, 7, 8] k, float[8] b", 'y, "", "", sum = com.microsoft.SkipLayerNormalization(x, k, b)'),
    ("02", TOKENS, "y = Softmax<axis = 1>(x)"),
    ("0", TOKENS, "y = Softmax(x)", "", 11),
    ("0", BYTES, "y = com.microsoft.QLinearSoftmax<axis = 1, opset = 11>(x, s, z, s, z)", SCALE),
    ("01", TOKENS, "y, where = TopK(x, k)", ints(k=[3])),
    ("02", TOKENS, "y = CumSum(x, a)", "int64 a = {-2}"),
    ("02", TOKENS, "y = ReduceMean(x, a)", ints(a=[1])),
    ("01", IMAGE, "y = ReduceMax<axes = [0, -2], keepdims = 0>(x)", "", 11),
    ("01", TOKENS, "y = ArgMax<keepdims = 0>(x)"),
    ("012", TOKENS, "y = Trilu(x, k)", "int64 k = {1}"),
    ("01", MATRIX, "y = Trilu<upper = 0>(x)"),
    ("012", TOKENS, "y = Transpose(x)"),
    ("012", TOKENS, "y = Reshape(x, to)", ints(to=[0, 7, 4, -1])),
    ("01", "float[6, 4, 5] x", "y = Reshape(x, to)", ints(to=[6, 20])),
    ("0", "float[6, 4] x", "y = Reshape(x, to)", ints(to=[4, 6])),
    ("", MATRIX, "y = Reshape(x, to)", ints(to=[6, 7])),
    ("01", "float[1, 2, 1, 7] x", "y = Squeeze(x)"),
    ("02", MATRIX, "y = Unsqueeze<axes = [1]>(x)", "", 9),
    ("012", "float[7, 1] x", "y = Expand(x, to)", ints(to=[3, 1, 5])),
    ("0", MATRIX, "y = Tile(x, n)", ints(n=[1, 2])),
    ("01", TOKENS, "y, other = Split<axis = -1>(x, n)", ints(n=[3, 5])),
    ("01", f"{MATRIX}, float[7, 3] b", "y = Concat<axis = -1>(x, b, x)"),
    ("023", BYTES, "y = com.microsoft.QLinearConcat<axis = 1>(s, z, x, s, z, x, s, z)", SCALE),
    ("012", IMAGE, "y = Slice(x, a, b, c, d)", ints(a=[-8, 8], b=[99, 0], c=[2, -1], d=[2, -1])),
    ("01", MATRIX, "y = Slice(x, a, b)", "int32[1] a = {1}, int32[1] b = {-1}"),
    ("01", MATRIX, "y = Slice<starts = [1], ends = [-1], axes = [1]>(x)", "", 9),
    ("0123", f"{TOKENS}, int64[3, 4] b", "y = Gather<axis = 1>(x, b)"),
    ("01", TOKENS, "y = Gather(x, n)", "int64 n = {1}"),
    ("023", IMAGE, "y = DepthToSpace<blocksize = 2>(x)"),
    ("023", "float[2, 3, 8, 10] x", "y = SpaceToDepth<blocksize = 2>(x)"),
    ("01", MATRIX, "y = Pad(x, p)", ints(p=[5, 0, 4, 1])),
    ("01", MATRIX, 'y = Pad<mode = "reflect">(x, p, "", a)', ints(p=[3, 4], a=[-1])),
    ("01", MATRIX, 'y = Pad<mode = "edge", pads = [4, 0, 2, 3]>(x)', "", 9),
    ("0", MATRIX, 'y = Pad<mode = "wrap">(x, p)', ints(p=[0, 2, 0, 2])),
    ("0123", "float[2, 1, 7, 6] x, float[3, 6, 5] b", "y = MatMul(x, b)"),
    ("01", "float[7, 7] x", "y = MatMul(x, x)"),
    ("", f"{MATRIX}, float[6] b", "y = MatMul(x, b)"),
    ("01", f"{MATRIX}, float[5, 7] b, float[5] c", "y = Gemm<transA = 1, transB = 1>(x, b, c)"),
    ("012", f"{TOKENS}, float[2, 5, 8] b", "y = com.microsoft.FusedMatMul<transB = 1>(x, b)"),
    ("01", "uint8[7, 6] x, int8[6, 5] b, int8[5] c", "y = MatMulInteger(x, b, z, c)", SCALE),
    ("01", "uint8[7, 6] x, int8[6, 5] b", "y = QLinearMatMul(x, s, z, b, s, i, s, z)", SCALE),
    (
        "01",
        "uint8[7, 6] x, int8[6, 5] b, float[5] c",
        "y = com.microsoft.MatMulIntegerToFloat(x, b, s, c, z, i, c)",
        SCALE,
    ),
    (
        "01",
        "uint8[7, 6] x, int8[5, 6] b, int32[5] c",
        "y = com.microsoft.QGemm<transB = 1>(x, s, z, b, s, i, c)",
        SCALE,
    ),
    (
        "01",
        "float[2, 7, 16] x, uint8[4, 1, 8] b, float[4] c",
        "y = com.microsoft.MatMulNBits<K = 16, N = 4, bits = 4, block_size = 16>(x, b, c)",
    ),
    ("012", f"{TOKENS}, float[5, 8] b", 'y = Einsum<equation = "...ij, kj -> ...ki">(x, b)'),
    ("0123", f"{IMAGE}, float[6, 4, 3, 2] w, float[6] b", "y = Conv<pads = [2, 0, 1, 1], dilations = [2, 1]>(x, w, b)"),
    ("0123", f"{IMAGE}, float[6, 2, 2, 3] w", 'y = Conv<group = 2, strides = [2, 2], auto_pad = "SAME_LOWER">(x, w)'),
    ("013", f"{IMAGE}, float[6, 4, 1, 1] w", "y = Conv<pads = [1, 0, 0, 0]>(x, w)"),
    ("0123", f"{BYTES}, uint8[6, 4, 3, 3] w", "y = ConvInteger<pads = [1, 1, 1, 1]>(x, w, z, z)", SCALE),
    (
        "0123",
        f"{BYTES}, int8[4, 1, 3, 3] w, int32[4] b",
        "y = QLinearConv<group = 4>(x, s, z, w, s, i, s, z, b)",
        SCALE,
    ),
    (
        "0123",
        f"{IMAGE}, float[4, 4, 1, 1] w, float[4] b",
        'y = com.microsoft.FusedConv<activation = "Relu">(x, w, b, x)',
    ),
    (
        "023",
        f"{IMAGE}, float[4, 3, 3, 2] w",
        "y = ConvTranspose<strides = [2, 3], pads = [1, 0, 1, 1], output_padding = [1, 0], dilations = [1, 2]>(x, w)",
    ),
    ("0123", IMAGE, "y = MaxPool<kernel_shape = [2, 3], strides = [2, 2], ceil_mode = 1, dilations = [2, 1]>(x)"),
    ("", IMAGE, "y, where = MaxPool<kernel_shape = [2, 2]>(x)"),
    (
        "0123",
        IMAGE,
        "y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 0, 1], ceil_mode = 1, "
        "count_include_pad = 1>(x)",
    ),
    ("0123", BYTES, "y = com.microsoft.QLinearAveragePool<kernel_shape = [3, 3]>(x, s, z, s, z)", SCALE),
    ("0123", IMAGE, 'y = Resize(x, "", f)', scales(1, 1, 2, 3)),
    ("0123", IMAGE, 'y = Resize<nearest_mode = "floor">(x, "", f)', scales(1, 1, 2, 3)),
    ("012", IMAGE, 'y = Resize<mode = "linear">(x, "", "", to)', ints(to=[2, 4, 18, 15])),
    ("0123", IMAGE, 'y = Resize<mode = "cubic">(x, "", f)', scales(1, 1, 2, 2)),
    ("", IMAGE, 'y = Resize<coordinate_transformation_mode = "align_corners">(x, "", f)', scales(1, 1, 2, 2)),
    ("0123", IMAGE, 'y = Upsample<mode = "linear">(x, f)', scales(1, 1, 2, 3), 9),
    ("0123", IMAGE, "y = Upsample<scales = [1.0, 1.0, 2.0, 2.0]>(x)", "", 7),
    ("", "float[7, 6] x", "y, scale, zero = DynamicQuantizeLinear(x)"),
]


def model_of(inputs, node, constants="", opset=21):
    model = parse(f"one ({inputs}) => () <{constants}> {{ {node} }}".replace("<>", ""), opset)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in model.graph.node[-1].output if name)
    return model


def assert_cuts_are_right(model, axes):
    rewriter, expected = rewriter_for(model), outputs_of(model.SerializeToString())
    shape = expected["y"].shape
    assert "".join(str(axis) for axis in range(len(shape)) if rewriter.passage(0, axis)) == axes
    for axis in map(int, axes):
        for length in {1, shape[axis] // 2 + 1} - {shape[axis]}:
            assert largest_difference(expected, outputs_of(forced(rewriter, 0, 1, axis, length).content)) < 1e-5


@pytest.mark.parametrize("case", CASES, ids=lambda case: re.search(r"= ([\w.]+)", case[2])[1])
def test_pieces_give_the_results_of_the_whole(case):
    assert_cuts_are_right(model_of(*case[1:]), case[0])


def test_every_operator_in_the_table_exists():
    from onnxruntime.capi._pybind_state import get_all_operator_schema

    known = {f"{each.domain}.{each.name}".lstrip(".") for each in get_all_operator_schema()}
    assert set(RULES) <= known


def test_a_tensor_that_may_come_out_smaller_is_not_cut():
    rewriter = rewriter_for(model_of("float[n, 6] x", "y = Relu(x)"), bounds={"x": (8,)})
    assert [rewriter.passage(0, axis) for axis in (0, 1)] == [None, None]


def test_elements_of_four_bits_are_not_sliced():
    rewriter = rewriter_for(model_of(MATRIX, "y = QuantizeLinear<output_dtype = 22>(x, s)", SCALE))
    assert not np.any([rewriter.passage(0, axis) for axis in (0, 1)])
