"""What operators give for constant inputs, exactly as the references compute it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.ops.operator import Operand, Operator
from engine.ops.quantization import rounded
from engine.runtimes.compiled.layer import UnsupportedError, connected, constant, require
from engine.runtimes.compiled.moves.blocks import axis_of, integers
from engine.runtimes.compiled.moves.lookups import LOOKUPS, addressing_of, lookup_of
from engine.runtimes.compiled.moves.table import moves_of

Values = NDArray[Any]

TYPES = ("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float16", "float32", "float64")
_LIMITS = {"NONE": None, "RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def _quotient(dividend: Values, divisor: Values) -> Values:
    """Of integers it is rounded towards zero."""
    return dividend / divisor if dividend.dtype.kind == "f" else (dividend - np.fmod(dividend, divisor)) // divisor


def _floor_quotient(dividend: Values, divisor: Values) -> Values:
    return np.floor(dividend.astype(np.float64) / divisor).astype(dividend.dtype)


# With the number of their inputs. Functions that a library only approximates, such as EXP, run as layers.
_ELEMENT_WISE: dict[str, tuple[int, Callable[..., Any]]] = {
    "ABS": (1, np.abs),
    "CEIL": (1, np.ceil),
    "FLOOR": (1, np.floor),
    "LOGICAL_NOT": (1, np.logical_not),
    "NEG": (1, np.negative),
    "RELU": (1, lambda values: np.maximum(values, 0)),
    "ROUND": (1, np.rint),
    "RSQRT": (1, lambda values: 1 / np.sqrt(values)),
    "SQRT": (1, np.sqrt),
    "SQUARE": (1, np.square),
    "ADD": (2, np.add),
    "DIV": (2, _quotient),
    "EQUAL": (2, np.equal),
    "FLOOR_DIV": (2, _floor_quotient),
    "FLOOR_MOD": (2, np.mod),
    "GREATER": (2, np.greater),
    "GREATER_EQUAL": (2, np.greater_equal),
    "LESS": (2, np.less),
    "LESS_EQUAL": (2, np.less_equal),
    "LOGICAL_AND": (2, np.logical_and),
    "LOGICAL_OR": (2, np.logical_or),
    "MAXIMUM": (2, np.maximum),
    "MINIMUM": (2, np.minimum),
    "MUL": (2, np.multiply),
    "NOT_EQUAL": (2, np.not_equal),
    "SQUARED_DIFFERENCE": (2, lambda left, right: np.square(left - right)),
    "SUB": (2, np.subtract),
    "SELECT": (3, np.where),
    "SELECT_V2": (3, np.where),
}
_REDUCTIONS: dict[str, np.ufunc] = {
    "REDUCE_ALL": np.logical_and,
    "REDUCE_ANY": np.logical_or,
    "REDUCE_MAX": np.maximum,
    "REDUCE_MIN": np.minimum,
    "REDUCE_PROD": np.multiply,
    "SUM": np.add,
}


def values_of(operator: Operator) -> list[Values]:
    """Of its outputs, whose shapes must have been worked out. Raises UnsupportedError where that is not known."""
    if moves := moves_of(operator):
        return [move.values(output.dtype) for move, output in zip(moves, operator.outputs, strict=True)]
    if operator.kind not in _RULES or len(operator.outputs) != 1:
        raise UnsupportedError("there is no rule for it")
    with np.errstate(all="ignore"):
        values = np.asarray(_RULES[operator.kind](operator))
    require((values.dtype.name, values.shape) == (operator.output.dtype, operator.output.shape), "its output is odd")
    return [values]


def _numbers(operator: Operator, position: int) -> Values:
    """An input that is not quantised, and of a type in which numpy computes as C does."""
    values, tensor = constant(operator, position, "input"), connected(operator, position)
    is_plain = tensor.dtype == "float32" or (tensor.dtype in ("bool", "int32", "int64") and not tensor.quantization)
    require(is_plain, "it is quantised")
    return values


def _element_wise(operator: Operator) -> Any:
    count, function = _ELEMENT_WISE[operator.kind]
    inputs = [_numbers(operator, position) for position in range(count)]
    require(len(operator.inputs) == count and operator.activation in _LIMITS, "it has other operands")
    require(len({each.dtype for each in inputs[-2:]}) == 1, "its inputs differ in type")
    require(inputs[-1].dtype.kind != "b" or operator.kind.startswith(("LOGICAL", "SELECT")), "it works on truth values")
    require(operator.kind != "SELECT" or inputs[0].shape in ((), inputs[1].shape), "its condition is of rows")
    require(operator.kind not in ("DIV", "FLOOR_DIV", "FLOOR_MOD") or inputs[1].all(), "it divides by zero")
    limits = _LIMITS[operator.activation]
    return np.clip(function(*inputs), *limits) if limits else function(*inputs)


def _reduction(operator: Operator) -> Any:
    values = _numbers(operator, 0)
    axes = {axis_of(axis, values.ndim) for axis in integers(operator, 1, "list of axes")}
    is_exact = values.dtype.kind != "f" or operator.kind in ("REDUCE_MAX", "REDUCE_MIN")  # in any order
    is_logical = operator.kind in ("REDUCE_ALL", "REDUCE_ANY")
    require(is_exact and is_logical == (values.dtype.kind == "b"), "it is not exact")
    require(values.size or _REDUCTIONS[operator.kind].identity is not None, "its input is empty")
    return _REDUCTIONS[operator.kind].reduce(values, tuple(axes), values.dtype, keepdims=operator.options["keep_dims"])


def _cast(operator: Operator) -> Values:
    values, dtype = constant(operator, 0, "input"), np.dtype(operator.output.dtype)
    if values.dtype.kind == "f" and dtype.kind in "iu":
        whole = np.trunc(values.astype(np.float64))
        require(((whole >= np.iinfo(dtype).min) & (whole < np.iinfo(dtype).max + 1.0)).all(), "C leaves it undefined")
    return values.astype(dtype)


def _dequantized(operator: Operator) -> Values:
    values = constant(operator, 0, "input")
    if values.dtype == np.float16:
        return values.astype(np.float32)
    scales, zeros = _scaling(connected(operator, 0))
    return (values - zeros) * scales  # each factor is exact, so the product is rounded once


def _quantized(operator: Operator) -> Values:
    values, (scales, zeros) = constant(operator, 0, "input"), _scaling(operator.output)
    require(values.dtype == np.float32, "it rescales integers")
    steps, limits = (values / scales).astype(np.float64), np.iinfo(operator.output.dtype)
    require((np.abs(steps) < 2**30).all(), "C leaves it undefined")
    return np.clip(rounded(steps) + zeros, limits.min, limits.max).astype(limits.dtype)


def _scaling(tensor: Operand) -> tuple[Values, Values]:
    """Its scales and zero points, as floats that broadcast against it."""
    if tensor.dtype not in ("int8", "uint8", "int16") or not tensor.quantization:
        raise UnsupportedError("it is not quantised")
    scales, zeros, axis = tensor.quantization[:3]
    require(len(zeros) in (1, len(scales)) and max(map(abs, zeros)) <= 2**15, "its zero points are faulty")
    if len(scales) == 1:
        return np.array(scales[0], np.float32), np.array(zeros[0], np.float32)
    require(0 <= axis < len(tensor.shape) and tensor.shape[axis] == len(scales), "its scales are faulty")
    shape = (-1,) + (1,) * (len(tensor.shape) - axis - 1)
    return np.array(scales, np.float32).reshape(shape), np.array(zeros, np.float32).reshape(shape)


def _range(operator: Operator) -> Values:
    """The reference adds the step again and again."""
    start, step = _numbers(operator, 0), _numbers(operator, 2)
    terms = np.full(operator.output.count, step.item(), start.dtype)
    terms[:1] = start.item()
    return np.add.accumulate(terms, dtype=start.dtype)


def _looked_up(operator: Operator) -> Values:
    table, indices, axis, batch_axes = lookup_of(operator)
    if table.values is None or indices.values is None or batch_axes or not indices.count:
        raise UnsupportedError("it has a batch")
    return np.take(table.values, indices.values, axis)


def _addressed(operator: Operator) -> Any:
    addressing_of(operator)
    return constant(operator, 0, "table")[tuple(np.moveaxis(constant(operator, 1, "indices"), -1, 0))]


def _broadcast_shape(operator: Operator) -> Values:
    shapes = [integers(operator, position, "shape") for position in range(2)]
    return np.array(np.broadcast_shapes(*shapes), operator.output.dtype)


_RULES: dict[str, Callable[[Operator], Any]] = {
    **dict.fromkeys(_ELEMENT_WISE, _element_wise),
    **dict.fromkeys(_REDUCTIONS, _reduction),
    **dict.fromkeys(LOOKUPS, _looked_up),
    "BROADCAST_ARGS": _broadcast_shape,
    "CAST": _cast,
    "DEQUANTIZE": _dequantized,
    "GATHER_ND": _addressed,
    "QUANTIZE": _quantized,
    "RANGE": _range,
}
