"""Convolutions, matrix products and pooling."""

from math import prod
from typing import NamedTuple

from engine.ops.shapes import broadcast_shape, broadcasts_to, product_shape
from engine.ops.window import Slide
from engine.runtimes.tflm.kernel import OUT, Kernel, KernelCall, require, shape_refusal
from engine.runtimes.tflm.libraries.reference import weights
from engine.runtimes.tflm.libraries.reference.arithmetic import BINARY, COMMON, FLOAT, check_activation
from engine.runtimes.tflm.records import EVAL_TENSOR, WORD, byte_count, int_array, scale_count

_WEIGHT_TYPES = {"float32": "float32", "int8": "int8 int4", "int16": "int8"}  # by the input's type
_CONVOLUTION_OPENS = (0, 1, OUT, 0, 1, 2, OUT)  # Prepare and CalculateOpDataConv each open their own


class ConvolutionShape(NamedTuple):
    batch: int
    height: Slide
    width: Slide
    input_channels: int
    filter_channels: int
    output_channels: int

    @property
    def taps(self) -> int:
        return self.height.taps * self.width.taps

    @property
    def is_dilated(self) -> bool:
        return self.height.window.dilation != 1 or self.width.window.dilation != 1


def convolution_shape(call: KernelCall, source: int = 0) -> ConvolutionShape:
    """`source` is the operand that holds the image."""
    image, filters, result, windows = call.shape(source, 4), call.shape(1, 4), call.shape(OUT, 4), call.windows
    require(windows, "needs positive strides and dilations")
    height, width = map(Slide, windows, image[1:3], result[1:3])
    return ConvolutionShape(image[0], height, width, image[3], filters[3], result[3])


def keep_multipliers(call: KernelCall, channel_axis: int, source: int = 0) -> None:
    """Check a convolution's weights, and keep a multiplier and a shift for each output channel."""
    channels = call.shape(1, 4)[channel_axis]
    call.require_type(1, _WEIGHT_TYPES[call[source].dtype])
    if call[source].dtype != FLOAT:
        call.require_one_scale(source)
        require(scale_count(call[1]) in (1, channels), "needs one scale for its weights, or one for each channel")
    call.persistent += [WORD * channels, WORD * channels]


def _unpack_int4(call: KernelCall) -> None:
    if call[1].dtype == "int4":
        call.scratch.append(prod(call[1].shape))


def convolution(call: KernelCall) -> None:
    keep_multipliers(call, 0)
    _unpack_int4(call)
    if weights.sums_in_64_bits(call):
        weights.check_wide_multipliers(call)


def depthwise_convolution(call: KernelCall) -> None:
    keep_multipliers(call, 3)
    _unpack_int4(call)
    weights.check_wide_multipliers(call)


def _reference_depthwise(call: KernelCall) -> None:
    depthwise_convolution(call)
    weights.require_depthwise_bias(call)


def transposed_convolution(call: KernelCall, *, sums_int8: bool = True) -> None:
    """The quantized kernels add up in a wide copy of the whole output."""
    dtype, bias = call[2].dtype, call.optional(3)
    call.require_type(1, FLOAT if dtype == FLOAT else "int8")
    keep_multipliers(call, 0, source=2)
    if dtype != FLOAT:
        call.open(2, 1, 3, OUT)
    if dtype == "int8" and sums_int8:
        call.scratch.append(4 * prod(call[OUT].shape))
    if dtype == "int16":
        call.scratch.append(8 * prod(call[OUT].shape))
        if bias and bias.dtype == "int16":
            call.scratch.append(8 * prod(bias.shape))
        weights.check_wide_multipliers(call, source=2)


def keep_dense_multipliers(call: KernelCall) -> None:
    """CalculateOpDataFullyConnected. Unlike a convolution, it keeps arrays only for weights with several scales."""
    call.require_type(1, _WEIGHT_TYPES[call[0].dtype])
    if call[0].dtype == FLOAT:
        return
    if (scales := scale_count(call[1])) > 1:
        require(call[1].dtype != "int4", "takes only one scale for int4 weights")
        call.persistent += [WORD * scales, WORD * scales]
    elif call.optional(2):
        error = abs(call.scaling(0)[0] * call.scaling(1)[0] - call.scaling(2)[0])
        require(error <= 0.02 * call.scaling(OUT)[0], "needs a bias scale that is the input's times the weights'")


def _fully_connected(call: KernelCall) -> None:
    keep_dense_multipliers(call)
    _unpack_int4(call)
    if weights.sums_in_64_bits(call):
        weights.check_wide_multipliers(call)


def batch_matmul(call: KernelCall, most_dimensions: int = 5) -> None:
    call.require_rank(0, 2, most_dimensions)
    call.require_rank(1, 2, most_dimensions)
    call.require_symmetric(*BINARY)
    if call[0].dtype != FLOAT:
        call.persistent.append(28)
    left, right = call[0], call[1]
    flips_left, flips_right = call.option("adj_x"), call.option("adj_y")
    product = product_shape(left.shape, right.shape, flips_left, flips_right)
    if prod(product) != prod(call.stored_shape) or len(product) > len(call.stored_shape):
        raise shape_refusal(product, call.stored_shape)
    for tensor, is_transposed in ((left, flips_left), (right, not flips_right)):
        if is_transposed:  # the transposed copy is kept for good, even that of an activation
            call.persistent += [EVAL_TENSOR, int_array(len(tensor.shape)), byte_count(tensor)]
    call.copy_output_shape()


def _reference_batch_matmul(call: KernelCall) -> None:
    batch_matmul(call)
    weights.check_wide_multipliers(call)


def _check_product(call: KernelCall) -> None:
    left, right = call[0].shape, call[1].shape
    depths = left[-2 if call.option("adj_x") else -1], right[-1 if call.option("adj_y") else -2]
    batch = broadcast_shape(left[:-2], right[:-2])
    is_sound = depths[0] == depths[1] and broadcasts_to(left[:-2], batch) and broadcasts_to(right[:-2], batch)
    require(is_sound, f"cannot multiply the shapes {list(left)} and {list(right)}")


def _check_window(call: KernelCall) -> None:
    call.shape(0, 4)
    require(call.windows, "needs a positive filter size and strides")
    check_activation(call)


def pooling(call: KernelCall) -> None:
    if call[0].dtype != FLOAT:
        (scale, zero_point), (output_scale, output_zero_point) = call.scaling(0), call.scaling(OUT)
        is_alike = abs(scale - output_scale) <= 1e-6 and zero_point == output_zero_point
        require(is_alike, "needs input and output quantized alike")


def _l2_pooling(call: KernelCall) -> None:
    call.copy_output_shape(rank=4)


_POOLING = Kernel("pooling_common.cc: PoolingPrepare", COMMON, state=32, prepare=pooling, check=_check_window)

KERNELS = {
    "CONV_2D": Kernel(
        "conv_common.cc: ConvPrepare", COMMON, (0, OUT), _CONVOLUTION_OPENS, 56, convolution, weights.check_convolution
    ),
    "DEPTHWISE_CONV_2D": Kernel(
        "depthwise_conv_common.cc: DepthwiseConvPrepare",
        COMMON,
        opens=_CONVOLUTION_OPENS,
        state=56,
        prepare=_reference_depthwise,
        check=weights.check_depthwise,
    ),
    "TRANSPOSE_CONV": Kernel(
        "transpose_conv.cc: TransposeConvPrepare",
        COMMON,
        typed=(2, OUT),
        opens=(2, 1, OUT),
        state=72,
        prepare=transposed_convolution,
        check=weights.check_transposed_convolution,
    ),
    "FULLY_CONNECTED": Kernel(
        "fully_connected.cc: FullyConnectedPrepare",
        COMMON,
        opens=(0, 1, 2, OUT),
        state=48,
        prepare=_fully_connected,
        check=weights.check_dense,
    ),
    "BATCH_MATMUL": Kernel(
        "batch_matmul.cc: BatchMatMulPrepare",
        COMMON,
        BINARY,
        BINARY,
        state=16,
        prepare=_reference_batch_matmul,
        check=_check_product,
        rescales=BINARY,
    ),
    "AVERAGE_POOL_2D": _POOLING,
    "MAX_POOL_2D": _POOLING,
    "L2_POOL_2D": Kernel("l2_pool_2d.cc: L2Prepare", FLOAT, prepare=_l2_pooling, check=_check_window),
}
