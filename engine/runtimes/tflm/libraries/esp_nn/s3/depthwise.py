"""DEPTHWISE_CONV_2D: esp_nn_depthwise_conv_s8_esp32s3.c.

ESP-NN chooses a method twice, to size the scratch and to run, and the two choices do not always agree.
"""

from enum import Enum, auto

from engine.base.units import align_up
from engine.runtimes.tflm.kernel import KernelCall, check_16_bit_lengths, refuse_defect
from engine.runtimes.tflm.libraries.esp_nn.calls import (
    PAD_FIRST,
    check_scratch_use,
    check_window_position,
    is_handed_over,
)
from engine.runtimes.tflm.libraries.esp_nn.s3.convolution import lengths, overhang, padded_length
from engine.runtimes.tflm.libraries.esp_nn.versions import (
    NN_REWRITTEN,
    NN_WIDER_GAP,
    UPDATE_ESP_NN,
    Version,
    note_stack,
)
from engine.runtimes.tflm.libraries.reference.layers import ConvolutionShape, convolution_shape
from engine.runtimes.tflm.records import WORD

_LARGEST_PADDED_COPY = 40 * 1024  # above these sizes, the scratch holds only a strip of the input
_LARGEST_WIDENED_COPY = 48 * 1024


class _Method(Enum):
    PLAIN = auto()  # C, without scratch
    PADDED = auto()  # 3x3, on a copy with padding all round
    END_PADDED = auto()  # 3x3, on a copy with padding after it, if it needs any
    CHANNELS_TO_16 = auto()  # 3x3, on copies of the input and the output with more channels
    CHANNELS_TO_8 = auto()  # on 16-bit copies with more channels
    WIDENED = auto()  # on 16-bit copies of the weights and the input
    WIDENED_STRIPS = auto()


def depthwise(call: KernelCall, nn: Version) -> None:
    if call[0].dtype != "int8":
        return
    shape, multiplier = convolution_shape(call), call.option("depth_multiplier")
    asked = _scratch(shape, multiplier, nn)
    call.scratch.append(asked)
    if not is_handed_over(call, shape):
        return
    check_16_bit_lengths(*lengths(shape))
    method = _method(shape, multiplier, nn)
    _check_writes(shape, multiplier, method, asked)
    _check_results(shape, multiplier, method, has_zero_point=bool(call.scaling(0)[1]))
    if method is _Method.CHANNELS_TO_16:  # biases, shifts and multipliers
        note_stack(call, 3 * WORD * align_up(shape.input_channels, 16))


def _is_3x3(shape: ConvolutionShape) -> bool:
    return shape.height.taps == shape.width.taps == 3


def _image(shape: ConvolutionShape) -> int:
    return shape.height.input * shape.width.input * shape.input_channels


def _widened(shape: ConvolutionShape, multiplier: int) -> int:
    return 2 * (shape.taps * shape.input_channels * multiplier + _image(shape))


def _scratch(shape: ConvolutionShape, multiplier: int, nn: Version) -> int:
    """esp_nn_get_depthwise_conv_scratch_size_esp32s3."""
    height, width, channels = shape.height, shape.width, shape.input_channels
    widened = _widened(shape, multiplier) + (32 if nn >= NN_WIDER_GAP else 16)
    if multiplier != 1:
        return 32 if multiplier % 4 else widened
    if _is_3x3(shape) and channels % 16 == 0:
        is_padded = height.before or width.before
        more_rows, more_columns = (2 * axis.before if is_padded else overhang(axis) for axis in (height, width))
        row = (width.input + more_columns) * channels
        copy = row * (height.input + more_rows) if more_rows or more_columns else 0
        return 9 * channels + (3 * row if nn >= NN_REWRITTEN and copy > _LARGEST_PADDED_COPY else copy) + 16
    method = _method(shape, multiplier, nn)
    if method is _Method.CHANNELS_TO_16:
        rows, columns = (axis.input + 2 * axis.before + max(overhang(axis), 0) for axis in (height, width))
        return (9 + rows * columns + height.output * width.output) * align_up(channels, 16) + 64
    if method is _Method.CHANNELS_TO_8:  # weights, input, output, biases, shifts and multipliers
        padded = align_up(channels, 8)
        output = align_up(height.output * width.output * padded, 16)
        return 2 * (shape.taps + height.input * width.input) * padded + output + 3 * WORD * padded + 16
    if method is _Method.WIDENED_STRIPS:
        return 2 * (shape.taps + height.taps * width.input) * channels + 32
    return widened if method is _Method.WIDENED else 32


def _method(shape: ConvolutionShape, multiplier: int, nn: Version) -> _Method:
    """esp_nn_depthwise_conv_s8_esp32s3."""
    channels, paddings = shape.input_channels, (shape.height.before, shape.width.before)
    if multiplier != 1:
        return _Method.PLAIN if multiplier % 4 else _Method.WIDENED
    if _is_3x3(shape) and channels % 8 == 0:
        if channels % 16 == 0 and paddings in ((0, 0), (1, 1)):
            return _Method.PADDED if any(paddings) else _Method.END_PADDED
        return _Method.CHANNELS_TO_16 if nn >= NN_REWRITTEN and channels > 8 else _Method.WIDENED
    if nn < NN_REWRITTEN or channels <= 3:
        return _Method.PLAIN
    if channels % 8:
        return _Method.CHANNELS_TO_8
    return _Method.WIDENED if _widened(shape, 1) <= _LARGEST_WIDENED_COPY else _Method.WIDENED_STRIPS


def _check_writes(shape: ConvolutionShape, multiplier: int, method: _Method, asked: int) -> None:
    height, width, channels = shape.height, shape.width, shape.input_channels
    if method is _Method.END_PADDED and (overhang(height) or overhang(width)):
        written = (9 + (height.input + overhang(height)) * (width.input + overhang(width))) * channels + 16
        cause = f"it copies the whole of an input above {_LARGEST_PADDED_COPY // 1024} KiB into room for three rows"
        way_out = "give it a smaller input, or a number of channels that is no multiple of 16"
    elif method is _Method.CHANNELS_TO_16:
        pixels = padded_length(height) * padded_length(width) + height.output * width.output
        written = (9 + pixels) * align_up(channels, 16) + 16
        cause, way_out = "only one axis has padding before it", PAD_FIRST
    elif method is _Method.WIDENED:
        written = 2 * (align_up(shape.taps * channels * multiplier + 1, 16) + _image(shape))
        if multiplier == 1 and channels % 16 == 0:
            cause, way_out = "only one axis has padding before it", PAD_FIRST
        else:
            cause, way_out = "it forgets a gap between its copies", UPDATE_ESP_NN
    else:
        return
    check_scratch_use(written, asked, f"as {cause}", way_out)


def _check_results(shape: ConvolutionShape, multiplier: int, method: _Method, *, has_zero_point: bool) -> None:
    height, width = shape.height, shape.width
    if method is _Method.WIDENED_STRIPS:
        refuse_defect(
            has_zero_point and (height.before or height.overshoot > 0),
            "pads the top and bottom of a large input with the wrong value, and gives wrong results there",
            PAD_FIRST,
        )
    if method is _Method.WIDENED:  # from 32 values on, vector loads widen the input, and they round addresses down
        refuse_defect(
            shape.batch > 1 and _image(shape) >= 32 and _image(shape) % 16,
            "gives wrong results after the first of a batch, since one input is no multiple of 16 bytes",
            "convert the model with a batch of 1",
        )
    if not (_is_3x3(shape) and (multiplier % 8 == 0 or (multiplier == 1 and shape.input_channels % 8 == 0))):
        check_window_position(max(width.last_start, 0 if method is _Method.WIDENED_STRIPS else height.last_start))
