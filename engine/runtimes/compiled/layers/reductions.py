"""Reductions over any axes, and normalisation over the last."""

from collections.abc import Set
from itertools import groupby
from math import prod
from typing import Any, NamedTuple

from engine.ops.operator import Operand, Operator
from engine.ops.quantization import FixedPoint, mean_factor
from engine.ops.reach import Reach
from engine.runtimes.compiled.layer import (
    SUFFIXES,
    Builder,
    Call,
    Layer,
    Read,
    connected,
    constant,
    require,
    row_axis,
    row_count,
    row_for_row,
)
from engine.runtimes.compiled.layers.checks import (
    require_one_type,
    require_shape,
    require_sound,
    require_type,
)
from engine.runtimes.compiled.layers.folds import TOTAL_BYTES, Fold, Operation, is_worth_gathering, type_range
from engine.runtimes.compiled.layers.scaling import factor, scale_of

_ORDERED = ("int8", "uint8", "int16", "int32", "float32")
# By kind, the operation and the types that it takes.
_FOLDS = {
    "MEAN": (Operation.SUM, ("int8", "int16", "float32")),
    "SUM": (Operation.SUM, ("int8", "int16", "int32", "float32")),
    "REDUCE_MAX": (Operation.GREATEST, _ORDERED),
    "REDUCE_MIN": (Operation.LEAST, _ORDERED),
    "REDUCE_PROD": (Operation.PRODUCT, ("int32", "float32")),
    "REDUCE_ANY": (Operation.GREATEST, ("bool",)),
    "REDUCE_ALL": (Operation.LEAST, ("bool",)),
}


class _Axes(NamedTuple):
    """A `struct reduced_axes`."""

    rows: int
    outer: int
    far: int
    middle: int
    near: int
    inner: int

    @property
    def row_length(self) -> int:
        """Of the output."""
        return self.outer * self.middle * self.inner

    def read(self, source: Operand, turns: int = 1) -> Read:
        rows = source.count // (self.row_length * self.far * self.near)
        return Read(source, rows, Reach(0, self.rows // turns, self.rows // turns))


def reduction(operator: Operator) -> list[Layer]:
    source, output = connected(operator, 0), operator.output
    operation, dtypes = _FOLDS[operator.kind]
    require_one_type(source, output, *dtypes)
    axes = _axes(source, output, _reduced(operator, source))
    row_bytes = source.size // axes.read(source).rows
    turns = axes.rows if is_worth_gathering(axes.row_length * TOTAL_BYTES, axes.rows, row_bytes) else 1
    fold = Fold(operation, source.dtype, turns)
    settings = {"axes": axes._asdict(), "fold": fold.settings, "scaling": _scaling(operator, source, operation)}
    call = Call(f"reduce_{fold.suffix}", settings, (axes.read(source, turns), fold.gathered))
    return [Layer(operator, output, output.count // axes.row_length, (call,), turns, fold.scratch(axes.row_length))]


def extreme_index(operator: Operator) -> list[Layer]:
    source, output = connected(operator, 0), operator.output
    require_sound(source, output)
    require_type(source, *_ORDERED, "bool")
    require_type(output, "int32", "int64")
    reduced = _reduced(operator, source)
    require(len(reduced) == 1, "it does not name exactly one axis")
    axes = _axes(source, output, reduced)
    settings = {"axes": axes._asdict(), "seeks_greatest": operator.kind == "ARG_MAX"}
    call = Call(f"find_extreme_{SUFFIXES[source.dtype]}_{SUFFIXES[output.dtype]}", settings, (axes.read(source),))
    return [Layer(operator, output, output.count // axes.row_length, (call,))]


def l2_normalization(operator: Operator) -> list[Layer]:
    source, output = connected(operator, 0), operator.output
    require_one_type(source, output, "int8", "float32")
    require(source.shape, "its input has no axis")
    require_shape(output, source.shape)
    require(operator.activation == "NONE", f"it has the fused activation {operator.activation}")
    if source.dtype == "int8":
        scale_of(source)
        is_standard = (output.scale, output.zero_point) == (1 / 128, 0)
        require(
            is_standard, "its output does not have the scale 1/128 and the zero point 0, which TFLite Micro assumes"
        )
    rows, depth = row_count(source.shape), source.shape[-1]
    zero = source.zero_point if source.dtype == "int8" else 0
    settings = {"vectors": source.count // rows // depth, "depth": depth, "zero": zero}
    call = Call(f"normalize_{SUFFIXES[source.dtype]}", settings, (row_for_row(source, rows),))
    return [Layer(operator, output, rows, (call,))]


def _reduced(operator: Operator, source: Operand) -> Set[int]:
    if not connected(operator, 1).count:  # a file holds no data for an empty list
        return set()
    listed, rank = constant(operator, 1, "list of axes"), len(source.shape)
    require(listed.dtype.kind == "i", f"its axes are of type {listed.dtype}")
    axes = listed.ravel().tolist() if rank else []
    require(all(-rank <= axis < rank for axis in axes), "it names an axis that its input does not have")
    return {axis % rank for axis in axes}


def _axes(source: Operand, output: Operand, reduced: Set[int]) -> _Axes:
    shape = source.shape
    kept = prod(length for axis, length in enumerate(shape) if axis not in reduced)
    require(output.count == kept, f"its output has {output.count:,} elements, where its input gives {kept:,}")
    cut = row_axis(shape) + 1
    if cut > 1 and 0 in reduced and shape[0] > 1 and cut - 1 not in reduced:  # the rows of one total lie far apart
        cut = 1
    rows = prod(shape[axis] for axis in range(cut) if axis in reduced)
    # Within a row, adjacent axes that are both kept or both reduced act as one.
    within = [axis for axis in range(cut, len(shape)) if shape[axis] > 1]
    runs = [prod(shape[axis] for axis in run) for _, run in groupby(within, reduced.__contains__)]
    if within and within[-1] in reduced:
        runs.append(1)
    require(len(runs) <= 5, "its kept and its reduced axes alternate too often")
    return _Axes(rows, *[1] * (5 - len(runs)), *runs)


def _scaling(operator: Operator, source: Operand, operation: Operation) -> dict[str, Any]:
    """Of a `struct total_scaling`."""
    output = operator.output
    count, is_mean = source.count // output.count, operator.kind == "MEAN"
    settings = {"divisor": count if is_mean else 1, "is_quantized": False, "factor": FixedPoint(0, 0)._asdict()}
    settings |= dict.fromkeys(("offset", "zero", "lowest", "highest"), 0)
    if source.dtype not in ("int8", "uint8", "int16"):
        return settings
    if operation != Operation.SUM:
        is_alike = (source.scale, source.zero_point) == (output.scale, output.zero_point)
        require(is_alike, "its input and its output are quantised differently")
        return settings
    ratio = factor(scale_of(source) / scale_of(output))
    lowest, highest = type_range(output.dtype)
    return settings | {
        "is_quantized": True,
        "offset": (2**31 - source.zero_point * count) % 2**32 - 2**31,  # it wraps as the sum does
        "factor": (mean_factor(ratio, count) if is_mean else ratio)._asdict(),
        "zero": output.zero_point,
        "lowest": lowest,
        "highest": highest,
    }


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(_FOLDS, reduction),
    "ARG_MAX": extreme_index,
    "ARG_MIN": extreme_index,
    "L2_NORMALIZATION": l2_normalization,
}
