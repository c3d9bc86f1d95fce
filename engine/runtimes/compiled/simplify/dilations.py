"""A convolution between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND is a dilated one."""

from dataclasses import replace

from engine.ops.operator import Network, Operator, Shape
from engine.ops.window import Window
from engine.runtimes.compiled.layer import connected
from engine.runtimes.compiled.moves.blocks import with_new_axis
from engine.runtimes.compiled.moves.shuffles import blocks_and_margins
from engine.runtimes.compiled.simplify.uses import Uses, is_one_of, sound_moves


def with_dilated_convolutions(network: Network) -> Network:
    uses, operators = Uses(network), dict(enumerate(network.operators))
    for first, spread in enumerate(network.operators):
        middle = uses.only_reader(spread.output) if is_one_of(spread, "SPACE_TO_BATCH_ND") else None
        if middle is None or not is_one_of(convolution := operators[middle], "CONV_2D", "DEPTHWISE_CONV_2D"):
            continue
        last = uses.only_reader(convolution.output)
        if last is None or not is_one_of(gather := operators[last], "BATCH_TO_SPACE_ND"):
            continue
        if dilated := _dilated(spread, convolution, gather):
            operators[middle] = dilated
            del operators[first], operators[last]
    return network._replace(operators=tuple(operators.values()))


def _dilated(spread: Operator, convolution: Operator, gather: Operator) -> Operator | None:
    if not (sound_moves(spread) and sound_moves(gather) and convolution.windows):
        return None
    source, image, made = connected(spread, 0), connected(convolution, 0), connected(gather, 0)
    (block, added), (same_block, cut) = blocks_and_margins(spread), blocks_and_margins(gather)
    if block != same_block or len(block) > 2 or not len(source.shape) == len(made.shape) == len(block) + 2:
        return None
    if source.is_variable or gather.output.is_variable:
        return None
    if image.name != spread.output.name or image.zero_point != spread.output.zero_point:
        return None
    for axes in ((0, 1),) if len(block) == 2 else ((0,), (1,)):  # of the windows, those that the block lies along
        if (image.shape, convolution.output.shape) != (_image(spread.output.shape, axes), _image(made.shape, axes)):
            continue
        windows = list(convolution.windows)
        for axis, step, margins, crops in zip(axes, block, added, cut, strict=True):
            taps, stride, dilation, before, after = windows[axis]
            before, after = before * step + margins[0] - crops[0], after * step + margins[1] - crops[1]
            if stride != 1 or min(before, after) < 0:
                return None
            windows[axis] = Window(taps, 1, dilation * step, before, after)
        inputs = replace(image, name=source.name, shape=_image(source.shape, axes), data=source.data)
        output = replace(convolution.output, name=gather.output.name, shape=_image(gather.output.shape, axes))
        return replace(convolution, inputs=(inputs, *convolution.inputs[1:]), outputs=(output,), windows=tuple(windows))
    return None


def _image(shape: Shape, axes: tuple[int, ...]) -> Shape:
    """As the convolution sees it, which gives a sequence a second axis of length 1."""
    return shape if len(axes) == 2 else with_new_axis(shape, 2 - axes[0])
