"""CONV_2D: esp_nn_conv_esp32s3.c."""

from engine.base.units import align_up
from engine.ops.window import Slide
from engine.runtimes.tflm.kernel import KernelCall, check_16_bit_lengths, refuse_defect
from engine.runtimes.tflm.libraries.esp_nn.calls import PAD_FIRST, is_handed_over, is_pointwise
from engine.runtimes.tflm.libraries.esp_nn.versions import NN_MENDED, NN_REWRITTEN, Version, refuse_before
from engine.runtimes.tflm.libraries.reference.layers import ConvolutionShape, convolution_shape
from engine.runtimes.tflm.records import WORD


def overhang(axis: Slide) -> int:
    """What ESP-NN adds after the input. With a stride above 1, that is more than the last window needs."""
    return axis.output * axis.stride + axis.taps - 1 - axis.input


def padded_length(axis: Slide) -> int:
    return axis.input + max(2 * axis.before, overhang(axis))


def lengths(shape: ConvolutionShape) -> tuple[int, ...]:
    """Those that ESP-NN passes on."""
    return shape.input_channels, shape.output_channels, padded_length(shape.height), padded_length(shape.width)


def convolution(call: KernelCall, nn: Version, *, is_portable: bool) -> None:
    """With `is_portable`, the S3's code gets its scratch, but ESP-NN's plain C does the work."""
    if call[0].dtype != "int8":
        return
    shape = convolution_shape(call)
    call.scratch.append(_scratch(shape, nn))
    if not is_handed_over(call, shape):
        return
    check_16_bit_lengths(*lengths(shape))
    if is_portable:
        return
    if is_pointwise(shape):
        _check_pointwise(shape, nn)
    elif _gathers(shape, nn):
        _check_gathered(shape)
    else:
        _check_padded(shape, nn)


def _gathers(shape: ConvolutionShape, nn: Version) -> bool:
    """Whether each window is gathered into one run, because its rows are shorter than a vector."""
    return nn >= NN_REWRITTEN and shape.width.taps * shape.input_channels < 16 <= shape.taps * shape.input_channels


def _scratch(shape: ConvolutionShape, nn: Version) -> int:
    """esp_nn_get_conv_scratch_size_esp32s3."""
    height, width, channels, filters = shape.height, shape.width, shape.input_channels, shape.output_channels
    margin = 64 if nn >= NN_MENDED else 32
    if is_pointwise(shape):
        pixels, padded = height.input * width.input, align_up(channels, 8)
        copy, transposed = pixels * padded if channels % 8 else 0, 16 * padded if pixels >= 8 else 0
        return copy + padded * filters + transposed + margin
    if _gathers(shape, nn):
        return WORD * filters + (filters + 1) * align_up(shape.taps * channels, 16) + 32 + margin
    size = (shape.taps * align_up(channels, 16) + WORD) * filters + margin
    if height.before or width.before:
        size += (height.input + 2 * height.before) * (width.input + 2 * width.before) * channels
    if nn >= NN_REWRITTEN:
        size += height.taps * align_up(width.taps * channels, 16) * filters
        below, beside = max(overhang(height), 0), max(overhang(width), 0)
        if below or beside:
            size += (height.input + below) * (width.input + beside) * channels
    return size


def _check_pointwise(shape: ConvolutionShape, nn: Version) -> None:
    """The buffer that follows the padded input may be out of line, and a vector store rounds its address down."""
    pixels, padded = shape.height.input * shape.width.input, align_up(shape.input_channels, 8)
    is_out_of_line = shape.input_channels % 8 and padded * (shape.output_channels + pixels) % 16
    is_read_later = pixels > 8 or (pixels == 8 and padded > 8)
    refuse_before(NN_MENDED, nn, is_out_of_line and is_read_later, "overwrites its copy of the last pixel")


def _check_gathered(shape: ConvolutionShape) -> None:
    """The end of the windows that need no padding comes from a division that rounds towards zero."""
    axes = shape.height, shape.width

    def is_misjudged(axis: Slide) -> bool:
        return not axis.before and 0 < axis.taps - axis.input < axis.stride

    def has_inner_window(axis: Slide) -> bool:
        first = -(-axis.before // axis.stride)
        return first < axis.output and first * axis.stride - axis.before + axis.taps <= axis.input

    refuse_defect(
        any(map(is_misjudged, axes)) and all(is_misjudged(axis) or has_inner_window(axis) for axis in axes),
        "reads past an input that is smaller than its filter, and gives wrong results",
        PAD_FIRST,
    )


def _check_padded(shape: ConvolutionShape, nn: Version) -> None:
    """The copy of the input gets as much padding after it as before it, where SAME may need one more."""
    height, width = shape.height, shape.width
    lacks_row, lacks_column = (axis.overshoot > axis.before for axis in (height, width))
    # Past the end of a row lies the padding before the next one, if there is such padding and such a row.
    is_saved = width.before and height.overshoot < height.before
    is_wrong = lacks_row or (lacks_column and not is_saved)
    effect = "lacks the last row or column of its uneven SAME padding, and gives wrong results at that edge"
    refuse_defect(is_wrong and (height.before or width.before) and not _gathers(shape, NN_MENDED), effect, PAD_FIRST)
    refuse_before(NN_REWRITTEN, nn, is_wrong, effect)
