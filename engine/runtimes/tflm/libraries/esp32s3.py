"""Espressif's kernels (esp-tflite-micro, kernels/esp_nn) with the scratch sizes of ESP-NN's ESP32-S3 code."""

from collections.abc import Callable

from engine.base.units import align_up
from engine.runtimes.tflm.kernel import OUT, Kernel, KernelCall, refuse_defect, require
from engine.runtimes.tflm.libraries.reference import REFERENCE, arithmetic, layers
from engine.runtimes.tflm.libraries.reference.layers import ConvolutionShape, FilterAxis, convolution_shape
from engine.runtimes.tflm.library import Library, Release, Releases
from engine.runtimes.tflm.records import WIDE_ENUMS, WORD

_LARGEST_PADDED_COPY = 40 * 1024  # above these sizes, a depthwise kernel works on strips of its input
_LARGEST_WIDENED_COPY = 48 * 1024


def _overhang(axis: FilterAxis) -> int:
    """How far the kernels may read past the end of the input."""
    return axis.output * axis.stride + axis.filter - 1 - axis.input


def _convolution_scratch(shape: ConvolutionShape) -> int:
    """esp_nn_get_conv_scratch_size_esp32s3."""
    height, width, channels, filters = shape.height, shape.width, shape.input_channels, shape.output_channels
    margin = 64
    if shape.taps == height.stride == width.stride == 1:
        pixels, padded = height.input * width.input, align_up(channels, 8)
        return (
            (pixels * padded if channels % 8 else 0) + padded * filters + (16 * padded if pixels >= 8 else 0) + margin
        )
    row, window = width.filter * channels, shape.taps * channels
    if row < 16 <= window:  # each window is gathered into one run
        return WORD * filters + (filters + 1) * align_up(window, 16) + 32 + margin
    size = (shape.taps * align_up(channels, 16) + height.filter * align_up(row, 16) + WORD) * filters + margin
    if height.padding or width.padding:
        size += (height.input + 2 * height.padding) * (width.input + 2 * width.padding) * channels
    below, beside = max(_overhang(height), 0), max(_overhang(width), 0)
    if below or beside:
        size += (height.input + below) * (width.input + beside) * channels
    return size


def _depthwise_scratch(shape: ConvolutionShape, multiplier: int) -> int:
    """esp_nn_get_depthwise_conv_scratch_size_esp32s3."""
    height, width, channels = shape.height, shape.width, shape.input_channels
    weights, pixels = shape.taps * channels * multiplier, height.input * width.input
    widened = 2 * (weights + pixels * channels)  # weights and input as int16
    if multiplier != 1 or channels <= 3:
        return (0 if multiplier % 4 else widened) + 32
    if channels % 8:  # weights, input, output, biases, shifts and multipliers, all with more channels
        padded = align_up(channels, 8)
        output = align_up(height.output * width.output * padded, 16)
        return 2 * (shape.taps + pixels) * padded + output + 3 * WORD * padded + 16
    if height.filter == width.filter == 3:
        return widened + 32 if channels == 8 else _depthwise_3x3_scratch(shape)
    strip = 2 * (weights + height.filter * width.input * channels)
    return (widened if widened <= _LARGEST_WIDENED_COPY else strip) + 32


def _depthwise_3x3_scratch(shape: ConvolutionShape) -> int:
    axes, channels = (shape.height, shape.width), shape.input_channels
    if channels % 16:
        rows, columns = (axis.input + 2 * axis.padding + max(_overhang(axis), 0) for axis in axes)
        return (shape.taps + rows * columns + shape.height.output * shape.width.output) * align_up(channels, 16) + 64
    is_padded = any(axis.padding for axis in axes)
    more_rows, more_columns = (2 * axis.padding if is_padded else _overhang(axis) for axis in axes)
    row = (shape.width.input + more_columns) * channels
    copy = row * (shape.height.input + more_rows) if more_rows or more_columns else 0
    return shape.taps * channels + (copy if copy <= _LARGEST_PADDED_COPY else 3 * row) + 16


def _require_bias(call: KernelCall) -> None:
    """EvalQuantizedPerChannel reads an absent bias through a null pointer."""
    require(call[1].dtype != "int8" or call.optional(2), "has no bias, without which this library's kernel crashes")


def _convolution(call: KernelCall) -> None:
    layers.convolution(call)
    if call[0].dtype == "int8":
        call.scratch.append(_convolution_scratch(convolution_shape(call)))
        _require_bias(call)


def _depthwise(call: KernelCall) -> None:
    layers.depthwise_convolution(call)
    if call[0].dtype == "int8":
        shape, multiplier = convolution_shape(call), call.option("depth_multiplier")
        call.scratch.append(_depthwise_scratch(shape, multiplier))
        _require_bias(call)
        is_vectorized = call[1].dtype == "int8" and not shape.is_dilated and multiplier == 1
        if is_vectorized and shape.height.filter == shape.width.filter == 3 and shape.input_channels % 16 == 0:
            _check_depthwise_3x3(shape)


def _check_depthwise_3x3(shape: ConvolutionShape) -> None:
    height, width = shape.height, shape.width
    refuse_defect(height.padding != width.padding, "writes past its scratch when only one axis is padded")
    copy = (height.input + _overhang(height)) * (width.input + _overhang(width)) * shape.input_channels
    is_copied = not height.padding and (_overhang(height) or _overhang(width))
    refuse_defect(is_copied and copy > _LARGEST_PADDED_COPY, "copies its whole input into a scratch of three rows")


def _softmax(call: KernelCall) -> None:
    """esp_nn_get_softmax_scratch_size_esp32s3, which is given the input's second dimension whatever its rank."""
    arithmetic.softmax(call)
    if call[0].dtype == call[OUT].dtype == "int8":
        if len(call[0].shape) > 1:
            call.scratch.append(WORD * call[0].shape[1])
            refuse_defect(call[0].shape[-1] > align_up(call[0].shape[1], 4), "writes past its scratch")
        else:
            call.doubt = "has one dimension, and this library sizes its scratch by whatever follows that in the file"


def _own(op: str, file: str, state: int, prepare: Callable[[KernelCall], None]) -> Kernel:
    return REFERENCE.kernels[op]._replace(follows=f"esp_nn/{file}: Prepare", state=state, prepare=prepare)


ESP32S3 = Library(
    title="ESP-NN on ESP32-S3",
    version=f"{REFERENCE.version}, esp-tflite-micro 99f49e1, esp-nn d45b843",
    # ADD, MUL, FULLY_CONNECTED and pooling have kernels here too, which need what the reference kernels do.
    kernels={
        **REFERENCE.kernels,
        "CONV_2D": _own("CONV_2D", "conv.cc", 60, _convolution),
        "DEPTHWISE_CONV_2D": _own("DEPTHWISE_CONV_2D", "depthwise_conv.cc", 60, _depthwise),
        "SOFTMAX": _own("SOFTMAX", "softmax.cc", 64, _softmax),
    },
    # The vector code of ADD and MUL does not promise to read before it writes.
    in_place=tuple(op for op in REFERENCE.in_place if op not in ("ADD", "MUL")),
    emulated_chip="ESP32-S3",
    enums=WIDE_ENUMS,
)
RELEASES = Releases((Release("newest", "the newest esp-tflite-micro", ESP32S3),))
