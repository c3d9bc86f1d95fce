"""CMSIS-NN on a core with the DSP extension."""

from engine.base.units import align_up
from engine.runtimes.tflm.kernel import KernelCall, check_16_bit_lengths, refuse_defect
from engine.runtimes.tflm.libraries.cmsis_nn.convolutions import check_general_depthwise
from engine.runtimes.tflm.libraries.cmsis_nn.core import (
    Core,
    check_16_bit_positions,
    check_16_bit_shape,
    is_plain_depthwise,
    is_pointwise,
    pixels,
)
from engine.runtimes.tflm.libraries.reference.layers import ConvolutionShape
from engine.runtimes.tflm.records import WORD

_SUMMED_IN_32_BITS = 512  # MAX_COL_COUNT


def _columns(shape: ConvolutionShape) -> int:
    """Two columns of input patches, widened to int16."""
    return 2 * 2 * align_up(shape.taps * shape.input_channels, 4)


def _depthwise_patch(shape: ConvolutionShape) -> int:
    return 2 * shape.taps * shape.input_channels if is_plain_depthwise(shape) else 0


def _is_3x3(shape: ConvolutionShape) -> bool:
    """Whether arm_depthwise_conv_3x3_s8 takes a plain depthwise convolution."""
    return all(axis.taps == 3 and axis.before <= 1 for axis in (shape.height, shape.width))


def _check_convolution(call: KernelCall, shape: ConvolutionShape) -> None:
    patch, bias = shape.taps * shape.filter_channels, call.optional(2)
    if call[0].dtype == "int16":  # arm_nn_mat_mult_kernel_s16, which takes the pixels and the channels in pairs
        is_summed_in_parts = bias and bias.dtype == "int64" and patch > _SUMMED_IN_32_BITS
        refuse_defect(
            is_summed_in_parts and patch % 4 and shape.output_channels % 2 and pixels(shape) > 1,
            f"may give wrong results in its last channel, because it reads past a filter of {patch:,} weights",
            "give it an even number of output channels, or a multiple of 4 input channels",
        )
    elif not is_pointwise(shape):
        check_16_bit_shape(shape)
        if pixels(shape) % 2:  # the last one counts the weights in fours
            check_16_bit_lengths(patch // 4)


def _check_depthwise(call: KernelCall, shape: ConvolutionShape) -> None:
    if not is_plain_depthwise(shape):
        check_general_depthwise(shape)
    elif call[1].dtype == "int4" or not _is_3x3(shape):
        check_16_bit_positions(shape)
        check_16_bit_lengths(shape.output_channels, shape.taps)


DSP = Core(
    columns=_columns,
    convolution=lambda shape: 0 if is_pointwise(shape) else _columns(shape),
    convolution_int16=lambda shape: 2 * 2 * shape.taps * shape.input_channels,
    depthwise=lambda shape: 0 if _is_3x3(shape) else _depthwise_patch(shape),
    depthwise_int4=_depthwise_patch,
    pooling_per_channel=WORD,
    sum_per_row=0,
    check_convolution=_check_convolution,
    check_depthwise=_check_depthwise,
    check_transpose=lambda shape, axes: None,
)
