"""What differs between the cores that CMSIS-NN has code for, and the tests by which it chooses a method."""

from collections.abc import Callable
from typing import NamedTuple

from engine.runtimes.tflm.kernel import KernelCall, check_16_bit_lengths, refuse_defect
from engine.runtimes.tflm.libraries.reference.layers import ConvolutionShape

MOST_INT16 = 32_767


class Core(NamedTuple):
    """The sizes of its buffers, and the checks for the defects that only its own code has."""

    columns: Callable[[ConvolutionShape], int]  # arm_convolve_s8_get_buffer_size
    convolution: Callable[[ConvolutionShape], int]  # arm_convolve_wrapper_s8_get_buffer_size
    convolution_int16: Callable[[ConvolutionShape], int]  # arm_convolve_wrapper_s16_get_buffer_size
    depthwise: Callable[[ConvolutionShape], int]  # arm_depthwise_conv_wrapper_s8_get_buffer_size
    depthwise_int4: Callable[[ConvolutionShape], int]  # arm_depthwise_conv_wrapper_s4_get_buffer_size
    pooling_per_channel: int  # arm_avgpool_s8_get_buffer_size, arm_avgpool_s16_get_buffer_size
    sum_per_row: int  # arm_fully_connected_s8_get_buffer_size, arm_svdf_s8_get_buffer_size
    check_convolution: Callable[[KernelCall, ConvolutionShape], None]  # these two are for quantized operators
    check_depthwise: Callable[[KernelCall, ConvolutionShape], None]
    check_transpose: Callable[[tuple[int, ...], tuple[int, ...]], None]  # by the int8 input's shape and the axes


def request(requests: list[int], size: int) -> None:
    if size:
        requests.append(size)


def is_pointwise(shape: ConvolutionShape) -> bool:
    """arm_nn_is_convolve_1x1."""
    return shape.taps == 1 and not shape.is_dilated and shape.input_channels == shape.filter_channels


def is_plain_depthwise(shape: ConvolutionShape) -> bool:
    """Whether the optimised depthwise kernels apply."""
    return shape.input_channels == shape.output_channels and shape.batch == 1 and not shape.is_dilated


def pixels(shape: ConvolutionShape) -> int:
    """Of one output image."""
    return shape.height.output * shape.width.output


def check_16_bit_shape(shape: ConvolutionShape) -> None:
    """For the methods that keep every length in a uint16_t."""
    lengths = (length for axis in (shape.height, shape.width) for length in (*axis.window[:4], axis.input, axis.output))
    check_16_bit_lengths(*lengths, shape.input_channels, shape.output_channels)


def check_16_bit_positions(shape: ConvolutionShape) -> None:
    """For the depthwise methods that keep the filter's position in an int16_t."""
    last = max(shape.height.last_start, shape.width.last_start)
    refuse_defect(
        last > MOST_INT16,
        f"reads outside its input, because it counts the filter's position, up to {last:,}, in 16 bits",
        f"split the input into parts no longer than {MOST_INT16 + 1:,}",
    )
