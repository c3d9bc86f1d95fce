"""conv.cc, depthwise_conv.cc and transpose_conv.cc."""

from engine.ops.window import Slide
from engine.runtimes.tflm.kernel import KernelCall, check_16_bit_lengths, refuse_defect
from engine.runtimes.tflm.libraries.cmsis_nn.core import (
    Core,
    check_16_bit_positions,
    check_16_bit_shape,
    is_plain_depthwise,
    request,
)
from engine.runtimes.tflm.libraries.history import needs_its_activation, sums_beyond_32_bits
from engine.runtimes.tflm.libraries.reference import layers
from engine.runtimes.tflm.libraries.reference.layers import ConvolutionShape, convolution_shape
from engine.runtimes.tflm.libraries.reference.weights import ADD_A_BIAS
from engine.runtimes.tflm.records import WORD

_REVERSED_ABOVE_CHANNELS = 16  # REVERSE_TCOL_EFFICIENT_THRESHOLD


def _keep_multipliers(call: KernelCall, channel_axis: int) -> None:
    if call[0].dtype == "float32":
        call.require_type(1, "float32")
    else:
        layers.keep_multipliers(call, channel_axis)


def convolution(core: Core, call: KernelCall) -> None:
    """int4 weights get the buffer of int8 ones."""
    shape, dtype, has_bias = convolution_shape(call), call[0].dtype, call.optional(2) is not None
    _keep_multipliers(call, 0)
    if dtype == "float32":
        return
    request(call.scratch, (core.convolution if dtype == "int8" else core.convolution_int16)(shape))
    if shape.input_channels != shape.filter_channels:
        refuse_defect(
            (dtype, call[1].dtype) != ("int8", "int8"),
            "gives wrong results, because only the method for int8 inputs and weights knows of groups",
            "quantize both to int8, or make each group a convolution of its own",
        )
        refuse_defect(not has_bias, "reads the missing bias of its second group from near address 0", ADD_A_BIAS)
    refuse_defect(
        sums_beyond_32_bits(call),
        "rounds otherwise than the reference kernel, because without a bias it sums int16 products in 32 bits",
        ADD_A_BIAS,
    )
    core.check_convolution(call, shape)


def depthwise(core: Core, call: KernelCall) -> None:
    shape, dtype, weights = convolution_shape(call), call[0].dtype, call[1].dtype
    _keep_multipliers(call, 3)
    if dtype == "float32":
        return
    if dtype == "int8":
        request(call.scratch, (core.depthwise if weights == "int8" else core.depthwise_int4)(shape))
    if dtype == "int16":
        check_16_bit_positions(shape)
        check_16_bit_shape(shape)
    elif weights == "int4" and not is_plain_depthwise(shape):
        check_16_bit_positions(shape)
        refuse_defect(
            shape.input_channels % 2 and not _keeps_half_bytes_in_step(shape),
            "gives wrong results, because it loses its place among the int4 weights of an odd number of channels",
            "quantize its weights to int8",
        )
    else:
        core.check_depthwise(call, shape)


def _keeps_half_bytes_in_step(shape: ConvolutionShape) -> bool:
    """depthwise_conv_s4_generic takes the low and the high half in turn, whichever weights it skips."""
    skips_weights = any(axis.before + axis.overshoot > 0 for axis in (shape.height, shape.width))
    return not skips_weights and (shape.input_channels == shape.output_channels or shape.taps == 1)


def check_general_depthwise(shape: ConvolutionShape) -> None:
    """arm_depthwise_conv_s8. Only its method for multipliers of 4 counts in 32 bits."""
    multiplier = shape.output_channels // shape.input_channels
    if multiplier % 4 or shape.batch > 1 or shape.is_dilated:
        check_16_bit_positions(shape)
        check_16_bit_shape(shape)


def transposed_convolution(core: Core, call: KernelCall) -> None:
    """arm_transpose_conv_s8_get_buffer_size and arm_transpose_conv_s8_get_reverse_conv_buffer_size."""
    layers.transposed_convolution(call, sums_int8=False)
    dtype = call[2].dtype
    if dtype == "int8":
        shape = convolution_shape(call, source=2)
        height, width = shape.height, shape.width
        if max(height.stride, width.stride) <= 2 and shape.input_channels > _REVERSED_ABOVE_CHANNELS:
            call.scratch += [core.columns(shape), shape.input_channels * shape.taps * shape.output_channels]
            check_16_bit_shape(shape)
            check_16_bit_lengths(height.input * height.stride, width.input * width.stride)
        else:
            row = (width.input - 1) * width.stride + max(width.taps, height.stride)  # the height's, as in the library
            # The second request is made although it is empty, and so costs its records.
            call.scratch += [WORD * row * shape.output_channels * max(height.taps, height.stride), 0]
            _check_row_by_row(height, width)
    refuse_defect(
        dtype == "int16" and not call.optional(3), "reads its missing bias through a null pointer", ADD_A_BIAS
    )
    refuse_defect(
        needs_its_activation(call),
        "gives wrong results, because it ignores its fused activation",
        "make the activation an operator of its own",
    )


def _check_row_by_row(height: Slide, width: Slide) -> None:
    """arm_transpose_conv_s8 adds up in a ring of rows, and gives out `stride` of them for each row of the input."""
    way_out = "give it more than 16 input channels and strides of at most 2, or resize and use CONV_2D"
    top, left, streamed = height.before, width.before, height.input * height.stride
    faults = {
        "writes past the scratch that it asks for, because its stride is wider than its filter": (
            width.stride > max(width.taps, height.stride)
        ),
        "gives wrong results, because its padding is not a multiple of its stride": top % height.stride,
        "gives wrong results, because its input has too few rows for its padding": top > streamed,
        "writes past its output, which has fewer rows than the input's times the stride": (
            streamed - top > height.output
        ),
        "gives wrong results, because its output is larger than its filter reaches": (
            top + height.output > _reach(height) or left + width.output > _reach(width)
        ),
    }
    for effect, is_hit in faults.items():
        refuse_defect(is_hit, effect, way_out)


def _reach(axis: Slide) -> int:
    return (axis.input - 1) * axis.stride + max(axis.taps, axis.stride)
