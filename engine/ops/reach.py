"""Which part of an input a part of an output needs."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import NamedTuple, TypeVar

from engine.base.arrays import Ints
from engine.ops.shapes import Shape, remaining_axes

Positions = TypeVar("Positions", int, Ints)


class Extent(NamedTuple):
    """The positions `[start, stop)` along one axis."""

    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start

    def rounded_out(self, grain: int) -> "Extent":
        return Extent(self.start // grain * grain, -(-self.stop // grain) * grain)

    def widened(self, least: int, length: int) -> "Extent":
        """With at least that many positions, as far as an axis of this length has them."""
        stop = min(length, max(self.stop, self.start + least))
        return Extent(max(0, min(self.start, stop - least)), stop)


class Reach(NamedTuple):
    """Which positions along `axis` of one input an output position depends on.

    Output position i reads each input position j with `0 <= j * spread - (i * stride - before) < window`.

        element-wise, Transpose, rows of MatMul    Reach(axis)
        convolution or pool                        Reach(axis, stride, dilated window, padding before)
        padding, or one input of a concatenation   Reach(axis, before=its first position in the output)
        transposed convolution                     Reach(axis, 1, window, window - 1 - padding before, spread=stride)
        Reshape from [384] to [12, 32], by 12      Reach(axis, stride=32, window=32)
        Reshape from [12, 32] to [384]; repeating  Reach(axis, window=32, before=31, spread=32)
    """

    axis: int
    stride: int = 1
    window: int = 1
    before: int = 0
    spread: int = 1

    def needs(self, extent: Extent, length: int) -> Extent | None:
        """The input positions behind an extent of the output, of an input that has `length` of them; None for none."""
        start, stop = self.limits(extent.start, extent.stop)
        start, stop = max(0, start), min(length, stop)
        return Extent(start, stop) if start < stop else None

    def limits(self, start: Positions, stop: Positions) -> tuple[Positions, Positions]:
        """As `needs`, but without regard to the input's ends, and also for arrays of extents."""
        last = ((stop - 1) * self.stride - self.before + self.window - 1) // self.spread
        return -((self.before - start * self.stride) // self.spread), last + 1

    @property
    def has_halo(self) -> bool:
        """Whether neighbouring pieces of the output read some of the same input."""
        return self.window > self.stride


Reaches = dict[int, Reach]  # by the position of an input; the other inputs are needed whole


def repeating(axis: int, times: int) -> Reach:
    """Each position of the input gives that many of the output."""
    return Reach(axis, window=times, before=times - 1, spread=times)


def broadcast(inputs: Mapping[int, Shape], result: Shape, axis: int) -> Reaches:
    """Shapes line up at their last axis. An input that is repeated along the axis is needed whole."""
    from_back = axis - len(result)
    return {
        position: Reach(len(shape) + from_back)
        for position, shape in inputs.items()
        if len(shape) >= -from_back and shape[from_back] == result[axis]
    }


def concatenated(inputs: Mapping[int, Shape], joined: int, axis: int) -> Reaches:
    """The inputs lie end to end along the axis `joined`."""
    if axis != joined:
        return dict.fromkeys(inputs, Reach(axis))
    starts = accumulate((shape[axis] for shape in inputs.values()), initial=0)
    return {position: Reach(axis, before=start) for position, start in zip(inputs, starts, strict=False)}


def reduced(source: Shape, axes: Iterable[int], result: Shape, axis: int) -> Reach | None:
    """None along an axis that is reduced. The result has either all of the source's axes or only the others."""
    remaining = remaining_axes(len(source), axes)
    if len(result) == len(source):
        return Reach(axis) if axis in remaining else None
    return Reach(remaining[axis]) if len(result) == len(remaining) else None
