"""Convolutions: plain, grouped, depthwise and transposed."""

from engine.ops.operator import Operand, Operator
from engine.runtimes.compiled.layer import Builder, Call, Layer, connected, require
from engine.runtimes.compiled.layers.images import axes_of, is_sequence, require_images
from engine.runtimes.compiled.layers.weighted import Weighting, weighting_of, weights_of


def convolution(operator: Operator) -> list[Layer]:
    image, weights = _operands(operator, 0)
    channels, *_, depth = weights.shape
    groups, rest = divmod(image.shape[3], depth)
    require(not rest and not channels % groups, "its weights do not divide its channels into equal groups")
    weighting = weighting_of(operator, image, weights, 0, operator.input(2))
    if not any(window.before or window.after for window in operator.windows):
        weighting = weighting.with_zero_in_bias()
    return _layers(operator, "convolve", weighting, groups)


def depthwise_convolution(operator: Operator) -> list[Layer]:
    image, weights = _operands(operator, 0)
    is_fitting = weights.shape[0] == 1 and not weights.shape[3] % image.shape[3]
    require(is_fitting, "its weights do not have as many channels for each channel of its input")
    weighting = weighting_of(operator, image, weights, 3, operator.input(2))
    return _layers(operator, "convolve_depthwise", weighting, image.shape[3])


def transposed_convolution(operator: Operator) -> list[Layer]:
    """Each position of the output gathers the taps that fall on it."""
    image, weights = _operands(operator, 2)
    require(weights.shape[3] == image.shape[3], "its weights and its input differ in their channels")
    stated = operator.integers(0)
    is_as_stated = stated is None or tuple(stated[1:]) == operator.output.shape[1:]
    require(
        is_as_stated, f"its output has the shape {list(operator.output.shape)}, where its first input says {stated}"
    )
    return _layers(operator, "convolve", weighting_of(operator, image, weights, 0, operator.input(3)), 1)


def _operands(operator: Operator, image_position: int) -> tuple[Operand, Operand]:
    image = connected(operator, image_position)
    require_images(image, operator.output)
    return image, weights_of(operator, image, 4)


def _layers(operator: Operator, kernel: str, weighting: Weighting, groups: int) -> list[Layer]:
    image, output, channels = weighting.source, operator.output, weighting.bias.count
    down, across = axes_of(operator, image, channels, is_transposed=operator.kind == "TRANSPOSE_CONV")
    _, height, width, depth = weighting.weights.shape
    down_step, across_step = (depth, width * depth) if is_sequence(image, output) else (width * depth, depth)
    settings = {
        "down": down.settings,
        "across": across.settings,
        "in_channels": image.shape[3],
        "out_channels": channels,
        "in_group": image.shape[3] // groups,
        "out_group": channels // groups,
        "down_step": down_step,
        "across_step": across_step,
        "channel_step": 1 if operator.kind == "DEPTHWISE_CONV_2D" else height * width * depth,
        "in_zero": weighting.in_zero,
        "finishing": weighting.finishing,
    }
    call = Call(f"{kernel}_{weighting.suffix}", settings, (down.read(image), *weighting.arguments))
    return [Layer(operator, output, image.shape[0] * down.made, (call,))]


BUILDERS: dict[str, Builder] = {
    "CONV_2D": convolution,
    "DEPTHWISE_CONV_2D": depthwise_convolution,
    "TRANSPOSE_CONV": transposed_convolution,
}
