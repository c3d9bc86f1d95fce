"""Convolutions and FULLY_CONNECTED. They take a constant channel into their bias, and need none of weight 0."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.base.names import Names
from engine.ops.operator import Operand, Operator
from engine.ops.quantization import fixed_points, product_ratio
from engine.ops.window import Window
from engine.runtimes.compiled.layer import connected
from engine.runtimes.compiled.simplify.channels.intervals import Interval, Mask
from engine.runtimes.compiled.simplify.channels.rule import Choices, Rule, Tensors, channels_of, taken
from engine.runtimes.compiled.simplify.uses import holding, parameter

# By kind, the position of the source and of the bias. The weights are input 1.
_POSITIONS = {"CONV_2D": (0, 2), "DEPTHWISE_CONV_2D": (0, 2), "FULLY_CONNECTED": (0, 2), "TRANSPOSE_CONV": (2, 3)}
_LONGEST_AXIS = 2**16  # of an output whose windows are told apart


@dataclass(frozen=True)
class Weighted(Rule):
    source: Operand  # a FULLY_CONNECTED sees it in the shape in which it is written, where that fits its weights
    weights: Operand
    bias: NDArray[Any]

    @property
    def is_depthwise(self) -> bool:
        return self.operator.kind == "DEPTHWISE_CONV_2D"

    @property
    def is_padded(self) -> bool:
        """Whether some sums leave out some taps."""
        operator = self.operator
        return operator.kind == "TRANSPOSE_CONV" or any(each.before or each.after for each in operator.windows)

    @cached_property
    def taps(self) -> NDArray[Any]:
        """The weights, by output channel, tap and input channel. A depthwise sum has one input channel."""
        values = self.weights.values
        assert values is not None
        if self.weights.zero_point:
            values = values.astype(np.int16) - self.weights.zero_point
        if self.is_depthwise:
            return values.reshape(-1, self.bias.size).T[:, :, None]
        return values.reshape(self.bias.size, -1, channels_of(self.source))

    def interval(self, tensors: Tensors) -> Interval:
        steps = tensors.interval(self.source).moved(-self.source.zero_point)
        middle = self._by_tap(self.taps, steps.low + steps.high)
        spread = self._by_tap(np.abs(self.taps).view(f"u{self.taps.itemsize}"), steps.high - steps.low)
        sums = Interval(-self._greatest_sum((spread - middle) // 2), self._greatest_sum((spread + middle) // 2))
        assert self.weights.quantization
        ratios = product_ratio(self.source.scale, self.weights.quantization.scale, self.operator.output.scale)
        return sums.moved(self.bias).requantized(fixed_points(ratios), self.operator)

    def reads(self, tensors: Tensors, needed: Mask) -> dict[int, Mask]:
        position, _ = _POSITIONS[self.operator.kind]
        return {position: self._read(tensors, needed)} if tensors.is_as_written(self.source) else {}

    def narrowed(self, tensors: Tensors, choices: Choices, names: Names) -> Operator:
        operator, source = self.operator, self.source
        needed, made = choices.needed[operator.output.name], choices.kept(operator.output)
        is_read = self._read(tensors, needed)
        known = tensors.interval(source)
        folded = np.where(known.is_constant & ~is_read, known.low - source.zero_point, 0)
        bias = self.bias + self._by_tap(self.taps, folded).sum(axis=1)  # it wraps as the sum would
        # A dead channel often has extreme scales, so one that has to stay borrows the parameters of a live one.
        made = np.where(needed[made], made, needed.argmax())
        weights = taken(self.weights, 3 if self.is_depthwise else 0, made, names)
        assert weights.values is not None
        if self.is_depthwise:
            values = np.where(self._by_output(is_read)[made], weights.values, 0)
        else:
            used = choices.kept(source)
            values = weights.values.reshape(len(made), -1, channels_of(source)).take(used, axis=2)
            values[:, :, ~is_read[used]] = weights.zero_point
            values = values.reshape(*weights.shape[:-1], -1)
        source_position, bias_position = _POSITIONS[operator.kind]
        inputs, output = dict(enumerate(operator.inputs)), choices.narrow(operator.output)
        if source.name in choices.narrower:
            inputs[source_position] = choices.narrow(source)
        inputs[1] = holding(weights, values)
        inputs[bias_position] = holding(Operand(names.claim("(bias)"), (), "int32"), bias[made])
        if operator.kind == "TRANSPOSE_CONV":
            inputs[0] = parameter(names, output.shape)
        return replace(operator, inputs=tuple(inputs.values()), outputs=(output,))

    def _read(self, tensors: Tensors, needed: Mask) -> Mask:
        """At the border, a constant channel is the same as elsewhere only if it holds what the padding stands for."""
        known = tensors.interval(self.source)
        is_folded = known.is_constant & ((known.low == self.source.zero_point) | (not self.is_padded))
        if self.is_depthwise:
            is_weighed = (self.taps.any(axis=(1, 2)) & needed).reshape(channels_of(self.source), -1).any(axis=1)
        else:
            is_weighed = np.bitwise_or.reduce(self.taps[needed], axis=(0, 1)) != 0
        return np.asarray(is_weighed & ~is_folded)

    def _by_output(self, of_source: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(of_source, self.bias.size // channels_of(self.source))

    def _by_tap(self, taps: NDArray[Any], of_source: Ints) -> Ints:
        """By output channel and tap, the weights times one value for each channel of the source."""
        if self.is_depthwise:
            return np.asarray(taps[:, :, 0] * self._by_output(of_source)[:, None])
        return np.asarray(np.einsum("oti,i->ot", taps, of_source))

    def _greatest_sum(self, by_tap: Ints) -> Ints:
        """Over the taps that lie on the source, wherever the window stands."""
        operator, made = self.operator, self.operator.output.shape[1:3]
        if not self.is_padded:
            return np.asarray(by_tap.sum(axis=1))
        if operator.kind == "TRANSPOSE_CONV" or max(made) > _LONGEST_AXIS:
            return np.asarray(np.maximum(by_tap, 0).sum(axis=1))
        sums = by_tap.reshape(-1, *self.weights.shape[1:3])
        for axis, window in enumerate(operator.windows, 1):
            first, stop = _taps_inside(window, self.source.shape[axis], made[axis - 1])
            running = np.insert(sums.cumsum(axis), 0, 0, axis)
            sums = running.take(stop, axis) - running.take(first, axis)
        return np.asarray(sums.max(axis=(1, 2)))


def weighted(operator: Operator, tensors: Tensors) -> Weighted | None:
    if operator.kind not in _POSITIONS:
        return None
    source_position, bias_position = _POSITIONS[operator.kind]
    source, weights, bias = connected(operator, source_position), connected(operator, 1), operator.input(bias_position)
    if source.is_constant or any(each and (not each.is_constant or each.values is None) for each in (weights, bias)):
        return None
    channels, depth = channels_of(operator.output), channels_of(weights)
    if operator.kind == "FULLY_CONNECTED":
        shape = tensors.written.get(source.name, source).shape
        source = replace(source, shape=(source.count // depth, depth) if not shape or depth % shape[-1] else shape)
    elif operator.kind == "CONV_2D" and depth != channels_of(source):  # it has groups
        return None
    is_tied = operator.kind == "DEPTHWISE_CONV_2D" and channels_of(source) > 1
    if weights.dtype != "int8" or (is_tied and (channels != channels_of(source) or not tensors.is_as_written(source))):
        return None
    values = np.zeros(channels) if bias is None or bias.values is None else bias.values.ravel()
    return Weighted(operator, (source,) if is_tied else (), source, weights, values.astype(np.int64))


def _taps_inside(window: Window, length: int, made: int) -> Ints:
    """Each different run `[first, stop)` of the taps that fall on an axis of this length."""
    starts = np.arange(made) * window.stride - window.before
    first, stop = np.clip([-(starts // window.dilation), -((starts - length) // window.dilation)], 0, window.taps)
    return np.array(np.divmod(np.unique(first * (window.taps + 1) + stop), window.taps + 1))
