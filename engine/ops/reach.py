"""Which part of an input a part of an output needs."""

from typing import NamedTuple


class Extent(NamedTuple):
    """The positions `[start, stop)` along one axis."""

    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start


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
        start = max(0, -((self.before - extent.start * self.stride) // self.spread))
        stop = min(length, ((extent.stop - 1) * self.stride - self.before + self.window - 1) // self.spread + 1)
        return Extent(start, stop) if start < stop else None

    @property
    def has_halo(self) -> bool:
        """Whether neighbouring pieces of the output read some of the same input."""
        return self.window > self.stride
