"""Operators that give the same bytes under another shape."""

from math import prod

from engine.ops.operator import Operator, Shape
from engine.runtimes.compiled.layer import connected, require
from engine.runtimes.compiled.moves.blocks import MOST_AXES, axis_of, integers, with_new_axis

# Sparse weights are read in full, and the operators on a variable have it as their input or output.
COPIES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "DENSIFY", "READ_VARIABLE", "ASSIGN_VARIABLE")


def copied_shape(operator: Operator) -> Shape:
    """By its operands and options, whatever shape is stored for its output."""
    shape = connected(operator, 0).shape
    if operator.kind == "RESHAPE":
        return _reshaped(operator, prod(shape))
    if operator.kind == "EXPAND_DIMS":
        axis = axis_of(integers(operator, 1, "axis", 1)[0], len(shape) + 1)
        return with_new_axis(shape, axis)
    if operator.kind == "SQUEEZE":
        axes = [axis_of(axis, len(shape)) for axis in operator.options["squeeze_dims"] or ()] or range(len(shape))
        return tuple(length for axis, length in enumerate(shape) if length != 1 or axis not in axes)
    return shape


def _reshaped(operator: Operator, count: int) -> Shape:
    stated = operator.input(1)
    if stated and len(stated.shape) == 1:
        shape = integers(operator, 1, "shape")
    else:
        shape = list(operator.options.get("new_shape") or operator.output.shape)
    require(len(shape) <= MOST_AXES, f"its shape has more than {MOST_AXES} axes")
    if shape.count(-1) == 1 and 0 not in shape:
        shape[shape.index(-1)] = count // -prod(shape)
    require(min(shape, default=0) >= 0 and prod(shape) == count, "its shape does not suit its input")
    return tuple(shape)


def require_plain_copy(operator: Operator) -> None:
    source, output = connected(operator, 0), operator.output
    require(not source.is_packed, "its input is sparse in an unknown way, packed or kept in another file")
    require(len(operator.outputs) == 1, "it has several outputs")
    require((source.dtype, source.count) == (output.dtype, output.count), "its input and output differ in type or size")
    stated = operator.input(1)
    require(not stated or stated.is_constant, "the shape of its result is known only when the model runs")
