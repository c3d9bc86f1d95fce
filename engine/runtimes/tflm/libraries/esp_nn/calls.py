"""What esp-tflite-micro's kernels (kernels/esp_nn) do on every chip, before they hand a layer to ESP-NN."""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from engine.base.units import align_up
from engine.runtimes.tflm.kernel import OUT, KernelCall, check_16_bit_lengths, refuse_defect
from engine.runtimes.tflm.libraries.esp_nn.versions import KERNELS_MENDED, Version, dotted
from engine.runtimes.tflm.libraries.history import OVERFLOW, sums_beyond_32_bits
from engine.runtimes.tflm.libraries.reference.layers import ConvolutionShape
from engine.runtimes.tflm.libraries.reference.weights import ADD_A_BIAS, check_wide_multipliers, sums_in_64_bits
from engine.runtimes.tflm.records import ALIGNMENT, WORD, scale_count

PAD_FIRST = "pad its input with a PAD operator, and give it VALID padding"
_LAST_POSITION = 0x7FFF  # most depthwise methods keep a window's place in an int16_t

# By operator, a further step of preparation, with its arguments after the call.
Steps = Mapping[str, tuple[Callable[..., None], Mapping[str, Hashable]]]


class Chip(NamedTuple):
    name: str
    steps: Callable[[Version, Version], Steps]  # for an esp-tflite-micro and an esp-nn
    not_in_place: tuple[str, ...] = ()  # of the operators whose reference kernels may work in place


def convolution(call: KernelCall) -> None:
    refuse_defect(sums_beyond_32_bits(call), OVERFLOW, "give it an int64 bias of zeros")


def is_handed_over(call: KernelCall, shape: ConvolutionShape) -> bool:
    """Whether ESP-NN runs this int8 convolution of either kind. Reference kernels take int4 weights and dilations."""
    if call[1].dtype != "int8":
        return False
    refuse_defect(not call.optional(2), "has no bias, without which this library's kernel crashes", ADD_A_BIAS)
    if shape.is_dilated:
        return False
    refuse_defect(
        call.operator.op == "CONV_2D" and shape.filter_channels != shape.input_channels,
        "has groups, on which this library's kernel aborts or gives wrong results",
        "split it into one convolution for each group",
    )
    check_16_bit_lengths(shape.input_channels, shape.output_channels, shape.height.input, shape.width.input)
    return True


def is_pointwise(shape: ConvolutionShape) -> bool:
    return shape.taps == shape.height.stride == shape.width.stride == 1


def check_window_position(farthest: int) -> None:
    refuse_defect(
        farthest > _LAST_POSITION,
        f"gives wrong results beyond row or column {_LAST_POSITION:,}",
        "split it into shorter parts",
    )


def check_scratch_use(written: int, asked: int, cause: str, way_out: str) -> None:
    """Up to the next multiple of the alignment, the bytes are nobody else's."""
    effect = f"writes {written:,} bytes into a scratch buffer of {asked:,}, {cause}"
    refuse_defect(written > align_up(asked, ALIGNMENT), effect, way_out)


def is_int8_layer(call: KernelCall) -> bool:
    """Whether ESP-NN runs this FULLY_CONNECTED."""
    return bool(call[0].dtype == call[1].dtype == "int8" and call[1].shape and call[OUT].shape)


def fully_connected(call: KernelCall, *, takes_per_channel: bool) -> None:
    is_per_channel, bias = scale_count(call[1]) > 1, call.optional(2)
    one_scale = "convert the model with _experimental_disable_per_channel_quantization_for_dense_layers"
    effect = "ignores that its weights have a scale for each channel, and gives wrong results"
    if call[0].dtype == "int16":
        refuse_defect(is_per_channel, effect, one_scale)
        refuse_defect(bias and bias.dtype == "int32", "reads its int32 bias as int64", "give it an int64 bias")
        refuse_defect(not sums_in_64_bits(call), "adds up in 64 bits, not the 32 asked for", "give it an int64 bias")
        check_wide_multipliers(call)
    if not is_int8_layer(call):
        return
    update = f"update esp-tflite-micro to {dotted(KERNELS_MENDED)} or later"
    refuse_defect(is_per_channel and not takes_per_channel, effect, f"{update}, or {one_scale}")
    check_16_bit_lengths(call[1].shape[-1], call[OUT].shape[-1])


def softmax(call: KernelCall) -> None:
    """It sizes the scratch by the second dimension, and every chip's kernel fills it along the last."""
    shape = call[0].shape
    if call[0].dtype != "int8" or call[OUT].dtype != "int8":
        return
    if len(shape) < 2:
        call.doubt = "has one dimension, and this library sizes its scratch by whatever follows that in the file"
        return
    asked, cause = WORD * shape[1], "which it sizes by its second dimension"
    call.scratch.append(asked)
    check_scratch_use(WORD * shape[-1], asked, cause, "reshape its input to two dimensions")


def pooling(call: KernelCall) -> None:
    if call[0].dtype == "int8":
        check_16_bit_lengths(*call.shape(0, 4)[1:])
