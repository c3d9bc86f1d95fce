"""Operators without weights that make each channel from the same channel of their inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.base.names import Names
from engine.ops.kinds import TFLITE_UNARY
from engine.ops.operator import Operand, Operator
from engine.ops.padding import paddings_of
from engine.ops.quantization import fixed_point, mean_factor
from engine.runtimes.compiled.layer import connected
from engine.runtimes.compiled.simplify.channels.intervals import Interval, Mask
from engine.runtimes.compiled.simplify.channels.rule import Choices, Rule, Tensors, channels_of, taken

_MOST_AVERAGED = 2**23  # the sum of more might wrap around
_SHARED_SCALE_BITS = 20  # ADD and SUB work on a scale that is finer by so many

_Result = Callable[..., Interval]  # from the operator and the interval of each operand


@dataclass(frozen=True)
class Channelwise(Rule):
    operands: tuple[Operand, ...]  # its first inputs; any others are parameters
    result: _Result

    def interval(self, tensors: Tensors) -> Interval:
        return self.result(self.operator, *map(tensors.interval, self.operands))

    def reads(self, tensors: Tensors, needed: Mask) -> dict[int, Mask]:
        return {position: needed for position, each in enumerate(self.operands) if each in self.tied}

    def narrowed(self, tensors: Tensors, choices: Choices, names: Names) -> Operator:
        operator, kept = self.operator, choices.kept(self.operator.output)

        def narrow(operand: Operand) -> Operand:
            if operand.is_constant and channels_of(operand) == channels_of(operator.output):
                return taken(operand, -1, kept, names)
            return choices.narrow(operand)

        inputs = (*map(narrow, self.operands), *operator.inputs[len(self.operands) :])
        return replace(operator, inputs=inputs, outputs=(choices.narrow(operator.output),))


def channelwise(operator: Operator, tensors: Tensors, table: NDArray[Any] | None) -> Channelwise | None:
    """`table` gives the result of a function of one value, by the byte that it gets."""
    count, result = _RESULTS.get(operator.kind, (0, _anything))
    if operator.kind in TFLITE_UNARY:
        count, result = 1, _anything if table is None else lambda _, source: _looked_up(table, source)
    operands, channels = tuple(connected(operator, at) for at in range(count)), channels_of(operator.output)
    if channels == 1 or max(map(channels_of, operands), default=0) != channels or not _spares_channels(operator):
        return None
    if any(each.dtype != "int8" or (each.is_constant and each.values is None) for each in operands):
        return None
    tied = tuple(each for each in operands if channels_of(each) == channels and not each.is_constant)
    return Channelwise(operator, tied, operands, result) if all(map(tensors.is_as_written, tied)) else None


def _spares_channels(operator: Operator) -> bool:
    if operator.kind in ("PAD", "PADV2", "MIRROR_PAD"):
        paddings = paddings_of(operator)
        return paddings is not None and not any(paddings[-1])
    if operator.kind in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"):
        axes = operator.integers(1)
        return axes is not None and {-1, len(operator.shapes[0]) - 1}.isdisjoint(axes)
    return True


def _anything(operator: Operator, *_: Interval) -> Interval:
    return Interval.of_int8(channels_of(operator.output))


def _looked_up(table: NDArray[Any], source: Interval) -> Interval:
    values = np.arange(-128, 128)
    is_reached, results = (source.low[:, None] <= values) & (values <= source.high[:, None]), table[values]
    low, high = np.where(is_reached, results, 127).min(axis=1), np.where(is_reached, results, -128).max(axis=1)
    return Interval.around(low, high)


def _among_its_values(operator: Operator, source: Interval) -> Interval:
    """A choice among them, or a rounded average. A pool skips its padding."""
    is_safe = prod(window.taps for window in operator.windows) < _MOST_AVERAGED
    return source.limited(operator) if is_safe else _anything(operator)


def _padded(operator: Operator, source: Interval) -> Interval:
    filler = operator.input(2)
    if filler is None:
        return Interval.around(*source, operator.output.zero_point)
    if not filler.is_constant or filler.values is None:
        return _anything(operator)
    return Interval.around(*source, filler.values.item())


def _summed(operator: Operator, values: Interval) -> Interval:
    source, output = connected(operator, 0), operator.output
    count, factor = source.count // output.count, fixed_point(source.scale / output.scale)
    totals = values.moved(-source.zero_point).times(Interval.around(count))
    return totals.requantized(mean_factor(factor, count) if operator.kind == "MEAN" else factor, operator)


def _steps(operator: Operator, operands: Sequence[Interval]) -> list[Interval]:
    return [each.moved(-connected(operator, at).zero_point) for at, each in enumerate(operands)]


def _added(operator: Operator, *operands: Interval) -> Interval:
    scales = [connected(operator, at).scale for at in (0, 1)]
    shared, finer = 2 * max(scales), Interval.around(2**_SHARED_SCALE_BITS)
    left, right = (
        steps.times(finer).rescaled(fixed_point(scale / shared))
        for steps, scale in zip(_steps(operator, operands), scales, strict=True)
    )
    if operator.kind == "SUB":
        right = right.times(Interval.around(-1))
    factor = fixed_point(shared / (2**_SHARED_SCALE_BITS * operator.output.scale))
    return Interval(left.low + right.low, left.high + right.high).requantized(factor, operator)


def _multiplied(operator: Operator, *operands: Interval) -> Interval:
    left, right = _steps(operator, operands)
    real = connected(operator, 0).scale * connected(operator, 1).scale / operator.output.scale
    return left.times(right).requantized(fixed_point(real), operator)


def _two_sloped(operator: Operator, *operands: Interval) -> Interval:
    steps, slopes = _steps(operator, operands)
    source_scale, output_scale = connected(operator, 0).scale, operator.output.scale
    rising = Interval(*(np.maximum(end, 0) for end in steps))
    falling = Interval(*(np.minimum(end, 0) for end in steps)).times(slopes)
    above = rising.requantized(fixed_point(source_scale / output_scale), operator)
    below = falling.requantized(fixed_point(source_scale * connected(operator, 1).scale / output_scale), operator)
    return Interval.around(*np.where(steps.high < 0, below, above), *np.where(steps.low < 0, below, above))


def _extreme(operator: Operator, left: Interval, right: Interval) -> Interval:
    choose = np.maximum if operator.kind == "MAXIMUM" else np.minimum
    return Interval(choose(left.low, right.low), choose(left.high, right.high))


# By kind, the number of its operands, and what it makes of them.
_RESULTS: dict[str, tuple[int, _Result]] = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "REDUCE_MAX", "REDUCE_MIN"), (1, _among_its_values)),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "MIRROR_PAD"), (1, _among_its_values)),
    **dict.fromkeys(("PAD", "PADV2"), (1, _padded)),
    **dict.fromkeys(("MEAN", "SUM"), (1, _summed)),
    **dict.fromkeys(("ADD", "SUB"), (2, _added)),
    **dict.fromkeys(("MAXIMUM", "MINIMUM"), (2, _extreme)),
    **dict.fromkeys(("DIV", "SQUARED_DIFFERENCE"), (2, _anything)),
    "MUL": (2, _multiplied),
    "PRELU": (2, _two_sloped),
}
