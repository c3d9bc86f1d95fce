"""CMSIS-NN on a core with Helium (MVE)."""

from typing import NamedTuple

from engine.base.units import align_up
from engine.ops.window import Slide
from engine.runtimes.tflm.kernel import MOST_UINT16, KernelCall, check_16_bit_lengths, refuse_defect
from engine.runtimes.tflm.libraries.cmsis_nn.convolutions import check_general_depthwise
from engine.runtimes.tflm.libraries.cmsis_nn.core import (
    Core,
    check_16_bit_shape,
    is_plain_depthwise,
    is_pointwise,
    pixels,
)
from engine.runtimes.tflm.libraries.cmsis_nn.movement import check_swap
from engine.runtimes.tflm.libraries.reference.layers import ConvolutionShape
from engine.runtimes.tflm.libraries.reference.weights import ADD_A_BIAS
from engine.runtimes.tflm.records import WORD

_CHANNEL_BLOCK = 124  # CH_IN_BLOCK_MVE


def _columns(shape: ConvolutionShape) -> int:
    """Four columns of input patches, each a whole number of vectors."""
    return 4 * align_up(shape.taps * shape.input_channels, 16)


def _is_one_row(shape: ConvolutionShape) -> bool:
    """Whether the wrapper chooses the 1xN method: arm_nn_is_convolve_1_x_n."""
    height, width, channels = shape.height, shape.width, shape.input_channels
    is_flat = height.input == height.taps == width.window.dilation == 1 and channels == shape.filter_channels
    return is_flat and width.stride * channels % 4 == 0 and not is_pointwise(shape)


class _RowEnds(NamedTuple):
    """How the 1xN method divides a row. It computes the outputs at each end from a padded copy."""

    total_padding: int  # negative if the filter never reaches the last columns
    left: int  # the outputs at each end
    right: int
    right_padding: int  # the columns of padding in the right end's copy


def _row_ends(width: Slide) -> _RowEnds:
    total_padding = width.before + width.overshoot
    uneven = total_padding % 2 * (-1 if total_padding < 0 else 1)  # C's remainder has the sign of the dividend

    def outputs_over(padding: int) -> int:
        return max(1, -(-padding // width.stride)) if padding else 0

    left, right = outputs_over(width.before), outputs_over(width.before + uneven)
    return _RowEnds(total_padding, left, right, right if uneven else width.before)


def _convolution(shape: ConvolutionShape) -> int:
    if not _is_one_row(shape):
        return 0 if is_pointwise(shape) else _columns(shape)
    width, ends = shape.width, _row_ends(shape.width)  # arm_convolve_1_x_n_s8_get_buffer_size_mve
    if ends.left + ends.right > width.output:
        return _columns(shape)
    return shape.input_channels * (width.taps + max(width.before, ends.right_padding - 1))


def _runs_as_convolution(depthwise: ConvolutionShape) -> bool:
    return depthwise.input_channels == 1 and depthwise.output_channels > 1


def _depthwise_blocks(shape: ConvolutionShape) -> int:
    return 4 * _CHANNEL_BLOCK * shape.taps if is_plain_depthwise(shape) else 0


def _depthwise(shape: ConvolutionShape) -> int:
    if not _runs_as_convolution(shape):
        return _depthwise_blocks(shape)
    # With one input channel it runs as an ordinary convolution, on a transposed copy of the weights.
    is_1x1 = shape.taps == 1 and not shape.is_dilated
    return (0 if is_1x1 else _columns(shape)) + shape.taps * shape.output_channels


def _check_convolution(call: KernelCall, shape: ConvolutionShape) -> None:
    if call[0].dtype == "int16" or is_pointwise(shape):
        return
    if _is_one_row(shape):
        _check_one_row(shape, call[1].dtype)
    else:
        check_16_bit_shape(shape)


def _check_one_row(shape: ConvolutionShape, weights: str) -> None:
    """arm_convolve_1_x_n_s8 and arm_convolve_1_x_n_s4. TFLite Micro's kernel only asserts on their status."""
    width, ends = shape.width, _row_ends(shape.width)
    way_out = "use VALID padding on a row that the filter covers exactly, or lay the row along the height"
    is_short = ends.left + ends.right > width.output  # int8 then falls back on the general method
    refuse_defect(
        ends.total_padding < -1 or (is_short and weights == "int4"),
        "stops the program or computes nothing, because the method for a single row refuses this width",
        way_out,
    )
    if is_short or weights == "int4":
        check_16_bit_shape(shape)
    if weights == "int4":  # at the row's ends, each filter is taken to start on a whole byte
        splits_a_byte = shape.output_channels > 1 and width.taps * shape.input_channels % 2
        refuse_defect(
            (ends.left + ends.right and splits_a_byte) or width.before * shape.input_channels % 2,
            "gives wrong results at the ends of its row, because the method for a single row misreads int4 weights",
            "quantize its weights to int8, or give it an even number of input channels",
        )
    elif ends.right and not is_short:
        # The right end's copy always takes one column fewer than the filter has, whatever the row has left.
        columns_left = width.input + width.before - (width.output - ends.right) * width.stride
        refuse_defect(
            columns_left != width.taps - 1 or (ends.right - 1) * width.stride >= ends.right_padding,
            "gives wrong results at the end of its row, because the method for a single row misreads this width",
            way_out,
        )


def _check_depthwise(call: KernelCall, shape: ConvolutionShape) -> None:
    if _runs_as_convolution(shape):
        shape = shape._replace(filter_channels=1)
        # The kernel asks for scratch without setting the stride, on which the choice of the 1xN method depends.
        refuse_defect(
            _is_one_row(shape._replace(width=shape.width._replace(window=shape.width.window._replace(stride=4)))),
            "may give wrong results, because for a single row of one channel it sizes its scratch by an unset stride",
            "use CONV_2D, or lay the row along the height",
        )
        _check_convolution(call, shape)
    elif is_plain_depthwise(shape):
        check_16_bit_lengths(shape.taps)
        refuse_defect(
            call[1].dtype == "int4" and shape.output_channels > 1,
            "gives wrong results if built with GCC 12, which miscompiles the mask that unpacks its int4 weights",
            "quantize its weights to int8",
        )
        refuse_defect(
            not call.optional(2) and shape.output_channels > _CHANNEL_BLOCK and pixels(shape) >= 4,
            f"reads the missing bias of the channels after the first {_CHANNEL_BLOCK} from near address 0",
            ADD_A_BIAS,
        )
    else:
        check_general_depthwise(shape)


def _check_transpose(shape: tuple[int, ...], axes: tuple[int, ...]) -> None:
    """arm_transpose_s8_nhcw gathers from eight rows at once, by 16-bit offsets."""
    if len(shape) == 2 or (len(shape) == 4 and axes[:2] == (0, 1)):
        check_swap(shape, axes)
        rows, columns = shape[-2:]
        refuse_defect(
            (min(rows, 8) - 1) * columns > MOST_UINT16,
            f"gives wrong results, because it steps over rows of {columns:,} elements in 16 bits",
            "reshape its tensors to three dimensions",
        )


HELIUM = Core(
    columns=_columns,
    convolution=_convolution,
    convolution_int16=lambda shape: 4 * 2 * align_up(shape.taps * shape.input_channels, 8),
    depthwise=_depthwise,
    depthwise_int4=_depthwise_blocks,
    pooling_per_channel=0,
    sum_per_row=WORD,
    check_convolution=_check_convolution,
    check_depthwise=_check_depthwise,
    check_transpose=_check_transpose,
)
