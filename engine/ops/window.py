"""The window that a convolution or a pool slides along one axis."""

from typing import NamedTuple

from engine.ops.reach import Reach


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
        return self._replace(before=total // 2, after=total - total // 2)

    def padded_more(self, before: int, after: int) -> "Window":
        return self._replace(before=self.before + before, after=self.after + after)

    def reach(self, axis: int) -> Reach:
        return Reach(axis, self.stride, self.span, self.before)
