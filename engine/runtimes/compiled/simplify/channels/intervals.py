"""What the channels of a tensor can hold, whatever the model's inputs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.base.arrays import Ints
from engine.ops.operator import Operator
from engine.ops.quantization import activation_range, high_product

Mask = NDArray[np.bool_]  # by channel

_INT8, _INT32 = np.iinfo(np.int8), np.iinfo(np.int32)


class Interval(NamedTuple):
    """By channel, or one for all. No value lies outside, and both ends are included."""

    low: Ints
    high: Ints

    @classmethod
    def of_int8(cls, channels: int) -> "Interval":
        return cls(np.full(channels, _INT8.min, np.int64), np.full(channels, _INT8.max, np.int64))

    @classmethod
    def around(cls, *values: ArrayLike) -> "Interval":
        stacked = np.array(np.broadcast_arrays(*values), np.int64)
        return cls(stacked.min(axis=0), stacked.max(axis=0))

    @property
    def is_constant(self) -> Mask:
        return np.asarray(self.low == self.high)

    def moved(self, by: int | Ints) -> "Interval":
        return Interval(self.low + by, self.high + by)

    def times(self, other: "Interval") -> "Interval":
        return Interval.around(*(own * theirs for own in self for theirs in other))

    def limited(self, operator: Operator) -> "Interval":
        """To the type of its output, and its fused activation."""
        lowest, highest = map(int, activation_range(operator.activation, operator.output))
        return Interval(np.clip(self.low, lowest, highest), np.clip(self.high, lowest, highest))

    def wrapped(self) -> "Interval":
        """In 32 bits. Where only some of its values wrap around, any result is possible."""
        low = self.low.astype(np.int32).astype(np.int64)
        high = low + (self.high - self.low)
        is_torn = high > _INT32.max
        return Interval(np.where(is_torn, _INT32.min, low), np.where(is_torn, _INT32.max, high))

    def rescaled(self, factors: ArrayLike) -> "Interval":
        """As 32-bit values, times the multiplier and shift along the last axis of `factors`.

        Neither of the reference's two roundings ever falls as its argument rises, so the ends stay the ends.
        """
        multiplier, shift = np.moveaxis(np.asarray(factors, np.int64), -1, 0)
        left, right = np.maximum(shift, 0), np.maximum(-shift, 0)
        raised = Interval(*(end << left for end in self.wrapped())).wrapped()
        products = (high_product(end, multiplier) for end in raised)
        return Interval(*(np.sign(each) * ((abs(each) + (1 << right >> 1)) >> right) for each in products))

    def requantized(self, factors: ArrayLike, operator: Operator) -> "Interval":
        """From its sums to the operator's output."""
        return self.rescaled(factors).moved(operator.output.zero_point).wrapped().limited(operator)
