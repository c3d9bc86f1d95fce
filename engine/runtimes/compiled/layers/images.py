"""What the layers that work on images share: their windows, and the axis along which they are cut."""

from typing import NamedTuple

from engine.ops.operator import Operand, Operator
from engine.ops.window import Window
from engine.runtimes.compiled.layer import Read, require
from engine.runtimes.compiled.layers.checks import require_shape

_LONGEST_WINDOW = 2**24  # so that positions stay within 32 bits


class Axis(NamedTuple):
    """A window on its way along one axis."""

    window: Window
    length: int  # of the input
    made: int  # of the output
    is_transposed: bool = False

    @property
    def settings(self) -> dict[str, int]:
        """Of a `struct window`."""
        taps, stride, dilation, before, _ = self.window
        own = {"length": self.length, "made": self.made, "is_transposed": self.is_transposed}
        return {**own, "taps": taps, "stride": stride, "dilation": dilation, "before": before}

    def read(self, image: Operand) -> Read:
        """The rows behind each row of the output, if this is the axis down the rows."""
        window, batch = self.window, image.shape[0]
        reach = window.transposed_reach(0) if self.is_transposed else window.reach(0)
        return Read(image, batch * self.length, reach, batch)


def require_images(image: Operand, output: Operand) -> None:
    require(len(image.shape) == len(output.shape) == 4, "its input or its output does not have four dimensions")


def is_sequence(image: Operand, output: Operand) -> bool:
    """[batch, 1, time, channels] is the same bytes as [batch, time, 1, channels], which can be cut into rows."""
    return image.shape[1] == output.shape[1] == 1


def axes_of(operator: Operator, image: Operand, channels: int, *, is_transposed: bool = False) -> tuple[Axis, Axis]:
    """Down the rows and across them, where a sequence is cut by time."""
    output = operator.output
    require(len(operator.windows) == 2, "its window, its strides or its dilations are not positive")
    for window in operator.windows:
        require(max(window.span, *window) <= _LONGEST_WINDOW, "its window, its strides or its padding are too large")
    lengths, made = image.shape[1:3], output.shape[1:3]
    if not is_transposed:  # where the output may have any size
        made = tuple(window.positions(length) for window, length in zip(operator.windows, lengths, strict=True))
    require_shape(output, (image.shape[0], *made, channels))
    down, across = (Axis(operator.windows[at], lengths[at], made[at], is_transposed) for at in (0, 1))
    return (across, down) if is_sequence(image, output) else (down, across)
