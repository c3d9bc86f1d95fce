"""ESP-NN's code for the ESP32-P4: esp_nn_conv_esp32p4.c and esp_nn_depthwise_conv_esp32p4.c.

Its other kernels take, need and give what the plain C does.
"""

from enum import Enum, auto

from engine.base.units import align_up
from engine.runtimes.tflm.kernel import KernelCall, refuse_defect
from engine.runtimes.tflm.libraries.esp_nn import generic
from engine.runtimes.tflm.libraries.esp_nn.calls import (
    PAD_FIRST,
    Chip,
    Steps,
    check_scratch_use,
    is_handed_over,
    is_pointwise,
)
from engine.runtimes.tflm.libraries.esp_nn.versions import (
    P4_END_PADDING,
    P4_REWRITTEN,
    Version,
    is_taken_for_groups,
    refuse_before,
    since,
)
from engine.runtimes.tflm.libraries.reference.layers import ConvolutionShape, convolution_shape
from engine.runtimes.tflm.records import WORD

_VECTOR = 16
_MARGIN = 32
_CACHE = 32 * 1024  # what a tile may take, with the weights and their sums
_MOST_DEPTHWISE_CHANNELS = 256  # the length of an array on the stack


class _Method(Enum):
    POINTWISE = auto()
    DIRECT = auto()  # on the input where it lies
    GATHERED = auto()  # on a copy of one window at a time
    TILED = auto()  # on padded copies of some rows at a time, with a vector for each pixel
    PLAIN = auto()


def _method(shape: ConvolutionShape, nn: Version) -> _Method:
    is_padded = shape.height.before or shape.width.before
    if is_pointwise(shape):
        return _Method.POINTWISE
    if nn < P4_REWRITTEN:
        return _Method.PLAIN if is_padded else _Method.DIRECT
    if not is_padded and shape.width.taps * shape.input_channels >= _VECTOR:
        return _Method.DIRECT
    if shape.taps * shape.input_channels >= _VECTOR:
        return _Method.GATHERED
    return _Method.TILED if is_padded else _Method.PLAIN


def _convolution(call: KernelCall, nn: Version, *, is_portable: bool) -> None:
    """With `is_portable`, plain C takes over from the direct method."""
    if call[0].dtype != "int8":
        return
    shape = convolution_shape(call)
    method = _method(shape, nn)
    asked = _scratch(shape, method, nn) + _MARGIN
    call.scratch.append(asked)
    if not is_handed_over(call, shape):
        return
    if method is _Method.DIRECT and not is_portable:
        _check_edges(shape, nn)
    elif method is _Method.TILED:
        _check_tiles(shape, asked)


def _scratch(shape: ConvolutionShape, method: _Method, nn: Version) -> int:
    """esp_nn_get_conv_scratch_size_esp32p4, without its margin. Most methods use far less."""
    height, width, channels, filters = shape.height, shape.width, shape.input_channels, shape.output_channels
    pixels = height.input * width.input
    if method is _Method.POINTWISE:
        if nn >= P4_REWRITTEN and channels < _VECTOR:
            return (WORD + _VECTOR) * filters + 2 * _VECTOR
        return align_up(channels, 8) * (filters + (pixels if channels % 8 else 0) + (16 if pixels >= 8 else 0))
    if method is _Method.GATHERED:
        return WORD * filters + shape.taps * channels
    if method is _Method.DIRECT:
        return _sums_and_weights(shape)
    if method is _Method.PLAIN and nn >= P4_REWRITTEN:
        return _sums_and_weights(shape) + pixels * _VECTOR
    copy = (height.input + 2 * height.before) * (width.input + 2 * width.before) * channels
    if method is _Method.TILED and copy + WORD * filters > _CACHE:
        copy = (_tile_rows(shape, _fitting_outputs(shape) or 1) + 2 * height.before) * _tile_row(shape)
    return _sums_and_weights(shape) + copy


def _sums_and_weights(shape: ConvolutionShape) -> int:
    return (WORD + shape.taps * align_up(shape.input_channels, _VECTOR)) * shape.output_channels


def _tile_row(shape: ConvolutionShape) -> int:
    return (shape.width.input + 2 * shape.width.before) * _VECTOR


def _tile_rows(shape: ConvolutionShape, outputs: int) -> int:
    return (outputs - 1) * shape.height.stride + shape.height.taps


def _fitting_outputs(shape: ConvolutionShape) -> int:
    """The rows of the output whose input fits the cache; 0 if none does."""
    spare_rows = (_CACHE - _sums_and_weights(shape)) // _tile_row(shape) - shape.height.taps
    return 0 if spare_rows < 0 else min(spare_rows // shape.height.stride + 1, shape.height.output)


def _check_tiles(shape: ConvolutionShape, asked: int) -> None:
    """The scratch is sized by the input's own channels, and for one row of the output where none fits the cache."""
    height, held, row = shape.height, _sums_and_weights(shape), _tile_row(shape)
    is_whole = held + row * (height.input + 2 * height.before) <= _CACHE
    outputs = height.output if is_whole else _fitting_outputs(shape) or height.output
    cause = f"as it widens each pixel to {_VECTOR} channels where a padded filter has fewer than {_VECTOR} weights"
    check_scratch_use(held + row * (_tile_rows(shape, outputs) + height.before), asked, cause, PAD_FIRST)


def _check_edges(shape: ConvolutionShape, nn: Version) -> None:
    """Without padding before the input, SAME padding is at most one row and one column after it."""
    lacks_row, lacks_column = shape.height.overshoot > 0, shape.width.overshoot > 0
    refuse_defect(
        lacks_row and shape.height.taps != 3,
        "takes every filter for three rows high where it pads the bottom, and gives wrong results at that edge",
        PAD_FIRST,
    )
    effect = "ignores the padding after its input, and gives wrong results at that edge"
    refuse_before(P4_END_PADDING, nn, lacks_row or lacks_column, effect)


def _depthwise(call: KernelCall) -> None:
    generic.depthwise(call)
    if call[0].dtype != "int8" or not is_handed_over(call, shape := convolution_shape(call)):
        return
    is_wide = shape.output_channels == shape.input_channels > _MOST_DEPTHWISE_CHANNELS
    refuse_defect(
        is_wide and (call.scaling(0)[1] or any(call.values(2) or (True,))),
        f"gives wrong results, because above {_MOST_DEPTHWISE_CHANNELS} channels it leaves out its bias and its "
        "input's zero point",
        f"split it into parts of at most {_MOST_DEPTHWISE_CHANNELS} channels, or use esp-nn 1.2.2",
    )


def _steps(component: Version, esp_nn: Version) -> Steps:
    nn = since(esp_nn, P4_END_PADDING, P4_REWRITTEN)
    return {
        "CONV_2D": (_convolution, {"nn": nn, "is_portable": is_taken_for_groups(component, esp_nn)}),
        "DEPTHWISE_CONV_2D": (_depthwise if nn >= P4_REWRITTEN else generic.depthwise, {}),
    }


P4 = Chip("ESP32-P4", _steps)
