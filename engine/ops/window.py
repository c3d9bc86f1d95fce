"""The window that a convolution or a pool slides along one axis."""

from typing import NamedTuple

from engine.ops.reach import Extent, Reach


class Window(NamedTuple):
    taps: int
    stride: int = 1
    dilation: int = 1
    before: int = 0  # the padding at each end
    after: int = 0

    @property
    def span(self) -> int:
        """From its first tap to its last."""
        return (self.taps - 1) * self.dilation + 1

    def positions(self, length: int) -> int:
        """How many results it gives along an input of this length."""
        return (self.before + length + self.after - self.span) // self.stride + 1

    def padded_same(self, length: int) -> "Window":
        """With the padding that gives one result for each stride. An odd position goes at the end."""
        total = max(0, (length - 1) // self.stride * self.stride + self.span - length)
        return Window(self.taps, self.stride, self.dilation, total // 2, total - total // 2)

    def padded_more(self, before: int, after: int) -> "Window":
        return self._replace(before=self.before + before, after=self.after + after)

    def covers(self, results: Extent) -> Extent:
        """From the first tap of these results to their last. Positions outside the input are padding."""
        start = results.start * self.stride - self.before
        return Extent(start, start + (results.length - 1) * self.stride + self.span)

    def padding_of(self, results: Extent, length: int) -> tuple[int, int]:
        """How much of the padding at each end these results read, along an input of this length."""
        start, stop = self.covers(results)
        return max(0, -start), min(self.after, max(0, stop - length))

    def reach(self, axis: int) -> Reach:
        return Reach(axis, self.stride, self.span, self.before)

    def transposed_reach(self, axis: int) -> Reach:
        """That of a transposed convolution, whose window slides over its output."""
        return Reach(axis, 1, self.span, self.span - 1 - self.before, self.stride)


class Slide(NamedTuple):
    """A window with the lengths of the input and the output that it is used on."""

    window: Window
    input: int
    output: int

    @property
    def taps(self) -> int:
        return self.window.taps

    @property
    def stride(self) -> int:
        return self.window.stride

    @property
    def before(self) -> int:
        return self.window.before

    @property
    def last_start(self) -> int:
        """Where in the input the last window begins."""
        return (self.output - 1) * self.stride - self.before

    @property
    def overshoot(self) -> int:
        """How far the last window passes the input's end; negative if it stops short."""
        return self.last_start + self.window.span - self.input
