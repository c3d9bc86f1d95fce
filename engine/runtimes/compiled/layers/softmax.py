"""Softmax and its logarithm."""

from math import isfinite
from typing import Any

import numpy as np

from engine.ops import curves
from engine.ops.operator import Operand, Operator
from engine.ops.quantization import FixedPoint, fixed_point, single_quotient
from engine.runtimes.compiled.layer import (
    SUFFIXES,
    Argument,
    Builder,
    Call,
    Layer,
    connected,
    require,
    row_count,
    row_for_row,
)
from engine.runtimes.compiled.layers.checks import require_centred, require_type
from engine.runtimes.compiled.layers.elements import require_lengths, require_scaling
from engine.runtimes.compiled.layers.scaling import factor, scale_of

_MOST_WIDE_VALUES = 65536  # the sum of their exponentials has 31 bits


def softmax(operator: Operator) -> list[Layer]:
    source, output = connected(operator, 0), operator.output
    sizes, beta = _sizes(operator), operator.options.get("beta", 0.0)
    require(isfinite(beta), "its beta is not a finite number")
    require_type(source, "int8", "int16", "float32")
    require_type(output, *(("int8", "int16") if source.dtype == "int8" else (source.dtype,)))
    if source.dtype == "float32":
        return _layers(operator, "softmax_f32", {**sizes, "beta": beta})
    require(beta > 0, "its beta is not positive")
    if source.dtype == "int16":
        return _wide_softmax(operator, sizes, beta)
    limits = np.iinfo(output.dtype)
    require_scaling(output, 2**limits.bits, limits.min)
    exps = curves.falling_exponentials(_to_fixed(source, beta))
    kernel = f"softmax_of_bytes_{SUFFIXES[output.dtype]}"
    return _layers(operator, kernel, {**sizes, "reach": len(exps) - 1}, exps, None, None)


def log_softmax(operator: Operator) -> list[Layer]:
    source, sizes = connected(operator, 0), _sizes(operator)
    require_type(source, "int8", "float32")
    require_type(operator.output, source.dtype)
    if source.dtype == "float32":
        return _layers(operator, "log_softmax_f32", sizes)
    require_scaling(operator.output, 16, 127)
    to_fixed = _to_fixed(source, 1.0)
    exps = curves.falling_exponentials(to_fixed)
    settings = {"sums": {**sizes, "reach": len(exps) - 1}, "factor": to_fixed._asdict()}
    return _layers(operator, "log_softmax_i8", settings, exps)


def _wide_softmax(operator: Operator, sizes: dict[str, int], beta: float) -> list[Layer]:
    source = connected(operator, 0)
    require_centred(source)
    require_scaling(operator.output, 32768, 0)
    require(sizes["depth"] <= _MOST_WIDE_VALUES, f"it runs over more than {_MOST_WIDE_VALUES:,} int16 values")
    to_steps = factor(scale_of(source) * beta / (10 / 65535))
    require(to_steps.shift <= 15, "the scale of its input is too large")
    one, two, ten = (single_quotient(length, 65535) for length in (1, 2, 10))
    exps = curves.points_of(curves.single(np.exp), ten, 32767, two)
    reciprocals = curves.points_of(lambda x: np.reciprocal(x + np.float32(1)), one, -32768, two)
    return _layers(operator, "softmax_i16", {**sizes, "factor": to_steps._asdict()}, exps, reciprocals)


def _to_fixed(source: Operand, beta: float) -> FixedPoint:
    """Takes steps of the input to a number with 26 bits after the point."""
    real = beta * scale_of(source) * 2**26
    require(real > 1, "the scale of its input is too small")
    return fixed_point(min(real, 2**31 - 1))


def _sizes(operator: Operator) -> dict[str, int]:
    shape = connected(operator, 0).shape
    require(shape, "its input has no axis")
    require_lengths(operator.output, shape)
    return {"vectors": operator.output.count // row_count(shape) // shape[-1], "depth": shape[-1]}


def _layers(operator: Operator, kernel: str, settings: dict[str, Any], *tables: Argument) -> list[Layer]:
    """No kernel reads an element after it has written that one."""
    source = connected(operator, 0)
    rows = row_count(source.shape)
    call = Call(kernel, settings, (row_for_row(source, rows, is_elementwise=True), *tables))
    return [Layer(operator, operator.output, rows, (call,))]


BUILDERS: dict[str, Builder] = {"SOFTMAX": softmax, "LOG_SOFTMAX": log_softmax}
