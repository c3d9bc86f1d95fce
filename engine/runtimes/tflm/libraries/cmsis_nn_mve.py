"""Arm's CMSIS-NN on a core with Helium (MVE): the same kernels as with DSP, and the sizes of the *_mve functions."""

from typing import NamedTuple

from engine.base.units import align_up
from engine.runtimes.tflm.kernel import Kernel, KernelCall, refuse_defect
from engine.runtimes.tflm.libraries.cmsis_nn import (
    CMSIS_NN,
    VERSION,
    BufferSizes,
    is_plain_depthwise,
    is_pointwise,
    kernels_with,
)
from engine.runtimes.tflm.libraries.reference.layers import ConvolutionShape, FilterAxis, convolution_shape
from engine.runtimes.tflm.libraries.snapshots import by_date
from engine.runtimes.tflm.library import Library
from engine.runtimes.tflm.records import WORD

_CHANNEL_BLOCK = 124  # CH_IN_BLOCK_MVE


def _columns(shape: ConvolutionShape) -> int:
    """Four columns of input patches, each a whole number of vectors."""
    return 4 * align_up(shape.taps * shape.input_channels, 16)


def _is_one_row(shape: ConvolutionShape) -> bool:
    """Whether the wrapper chooses the 1xN method: arm_nn_is_convolve_1_x_n."""
    height, width, channels = shape.height, shape.width, shape.input_channels
    is_flat = height.input == height.filter == width.dilation == 1 and channels == shape.filter_channels
    return is_flat and width.stride * channels % 4 == 0 and not is_pointwise(shape)


class _RowEnds(NamedTuple):
    """How the 1xN method divides a row. It computes the outputs at each end from a padded copy."""

    total_padding: int  # negative if the filter never reaches the last columns
    left: int  # the outputs at each end
    right: int
    right_padding: int  # the columns of padding in the right end's copy


def _row_ends(width: FilterAxis) -> _RowEnds:
    total_padding = (width.output - 1) * width.stride + width.filter - width.input
    uneven = total_padding % 2 * (-1 if total_padding < 0 else 1)  # C's remainder has the sign of the dividend

    def outputs_over(padding: int) -> int:
        return max(1, -(-padding // width.stride)) if padding else 0

    left, right = outputs_over(width.padding), outputs_over(width.padding + uneven)
    return _RowEnds(total_padding, left, right, right if uneven else width.padding)


def _convolution(shape: ConvolutionShape) -> int:
    if not _is_one_row(shape):
        return 0 if is_pointwise(shape) else _columns(shape)
    width, ends = shape.width, _row_ends(shape.width)  # arm_convolve_1_x_n_s8_get_buffer_size_mve
    if ends.left + ends.right > width.output:
        return _columns(shape)
    return shape.input_channels * (width.filter + max(width.padding, ends.right_padding - 1))


def _one_row_defect(width: FilterAxis, weights: str) -> str:
    """arm_convolve_1_x_n_s8 and arm_convolve_1_x_n_s4. TFLite Micro's kernel only asserts on their status."""
    ends = _row_ends(width)
    is_short = ends.left + ends.right > width.output  # int8 then falls back on the general method
    if ends.total_padding < -1 or (is_short and weights == "int4"):
        return "stops the program or computes nothing, because the method for a single row refuses this width"
    if is_short or not ends.right or weights == "int4":
        return ""
    # The right end's copy always takes one column fewer than the filter has, whatever the row has left.
    columns_left = width.input + width.padding - (width.output - ends.right) * width.stride
    if columns_left == width.filter - 1 and (ends.right - 1) * width.stride < ends.right_padding:
        return ""
    return (
        "gives wrong results at the end of its row, which may change with the plan, because the method for a single "
        "row misreads this width"
    )


def _noting_defects(kernel: Kernel, *, is_depthwise: bool) -> Kernel:
    def prepare(call: KernelCall) -> None:
        assert kernel.prepare
        kernel.prepare(call)
        if call[0].dtype != "int8" or call[0].shape[1] != 1:
            return
        shape = convolution_shape(call)
        if is_depthwise:
            if call[1].dtype != "int8" or not _runs_as_convolution(shape):
                return
            shape = shape._replace(filter_channels=1)
        if _is_one_row(shape):
            effect = _one_row_defect(shape.width, call[1].dtype)
            refuse_defect(effect, effect)

    return kernel._replace(prepare=prepare)


def _runs_as_convolution(depthwise: ConvolutionShape) -> bool:
    return depthwise.input_channels == 1 and depthwise.output_channels > 1


def _depthwise_blocks(shape: ConvolutionShape) -> int:
    return 4 * _CHANNEL_BLOCK * shape.taps if is_plain_depthwise(shape) else 0


def _depthwise(shape: ConvolutionShape) -> int:
    if not _runs_as_convolution(shape):
        return _depthwise_blocks(shape)
    # With one input channel it runs as an ordinary convolution, on a transposed copy of the weights. The kernel asks
    # without setting the stride, on which the choice of the 1xN method depends, so this takes the larger buffer.
    is_1x1 = shape.taps == 1 and not shape.is_dilated
    return (0 if is_1x1 else _columns(shape)) + shape.taps * shape.output_channels


_MVE = BufferSizes(
    columns=_columns,
    convolution=_convolution,
    convolution_int16=lambda shape: 4 * 2 * align_up(shape.taps * shape.input_channels, 8),
    depthwise=_depthwise,
    depthwise_int4=_depthwise_blocks,
    pooling_per_channel=0,
    sum_per_row=WORD,
)

_KERNELS = kernels_with(_MVE)

CMSIS_NN_MVE = Library(
    title="CMSIS-NN with Helium, on Cortex-M55 or M85",
    version=VERSION,
    kernels={
        **_KERNELS,
        "CONV_2D": _noting_defects(_KERNELS["CONV_2D"], is_depthwise=False),
        "DEPTHWISE_CONV_2D": _noting_defects(_KERNELS["DEPTHWISE_CONV_2D"], is_depthwise=True),
    },
    in_place=CMSIS_NN.in_place,
)
RELEASES = by_date(lambda day: CMSIS_NN_MVE, ())
