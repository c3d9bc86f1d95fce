"""Whether the tensors of compiled code are the reference's.

Compiled code goes on from the reference's value of each tensor, once its own is traced. So every layer is judged alone:
rounding cannot grow with depth, nor tip a later QUANTIZE or ARG_MAX, and one tight tolerance serves any network.
Of a tensor that has lost channels, those count that the outputs depend on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.deploy.compiled.executable import Tensors, Trace, runtime_of
from engine.deploy.compiled.inputs import Run
from engine.deploy.compiled.references import Interpreter
from engine.deploy.compiled.work import PRODUCTS, terms
from engine.ops.operator import Operand, Operator
from engine.planning.result import Plan
from engine.runtimes.compiled.layer import Layer

_OF_VALUE, _OF_LARGEST = 1e-4, 1e-6  # a float's tolerance: a share of itself, plus one of its tensor's largest
_OF_LARGEST_RECURRENT, _MEAN_RECURRENT_STEPS = 1e-4, 2  # nothing replaces the state, so there rounding does add up
_OF_TERM = 2**-22  # a sum whose terms cancel is only as exact as they are
_SMALLEST = 1e-30  # a kernel may flush less than this to zero
_SUMS = (*PRODUCTS, "AVERAGE_POOL_2D", "MEAN", "SUM", "CUMSUM", "ADD_N")
_RECURRENT = ("SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM")


class DifferenceError(Exception):
    """The message is a clause that names the tensor."""


@dataclass
class Agreement:
    tensors: set[str] = field(default_factory=set)  # all that were compared
    rounded: set[str] = field(default_factory=set)  # the floats among them that are not identical
    steps: int = 0  # the largest difference of an integer
    excused: dict[str, str] = field(default_factory=dict)  # they differ, and this is why that proves nothing


def agreement(
    plan: Plan, runs: Sequence[Run], traces: Sequence[Trace], due: Sequence[Tensors], interpreter: Interpreter
) -> Agreement:
    """Raises a `DifferenceError` for the first tensor that differs."""
    model, layers, result = runtime_of(plan).networks[0], runtime_of(plan).chain.layers, Agreement()
    kept = runtime_of(plan).narrowing.kept
    spoilt: set[str] = set()  # the variables that NaN or an overflow has gone into since the last reset
    for number, (run, trace, expected) in enumerate(zip(runs, traces, due, strict=True), start=1):
        settled = {each.name: values for each, values in zip(model.inputs, run.inputs, strict=True)} | dict(expected)
        known = {**trace.made, **settled}
        if run.is_first:
            spoilt.clear()
        for layer in layers:
            if layer.states and _is_undefined(layer, known, spoilt):
                spoilt.update(each.name for each in layer.states)
            name = layer.output.name
            if layer.output.is_variable or name not in expected:
                continue
            found, values = trace.made[name], expected[name]
            if name in kept:
                found = kept[name].mended(found, values)
            if found.tobytes() == values.tobytes():
                continue
            if values.dtype.kind == "f":
                place = _difference(found, values, _float_tolerance(layer, values, known))
            else:
                is_exact = interpreter.rounds_alike and all(each.name in settled for each in _computed_floats(layer))
                place = _difference(found, values, 0 if is_exact else _integer_tolerance(layer, found, values))
            if not place:
                _note_rounding(result, name, found, values)
            elif _is_undefined(layer, known, spoilt):
                result.excused[name] = "computed from NaN or an overflow"
            elif defect := _defect(layer.operator, interpreter):
                result.excused[name] = defect
            else:
                raise DifferenceError(
                    f"tensor {name!r} of node {layer.operator.name!r} differs in run {number}: {place}"
                )
        for output, found in zip(model.outputs, trace.outputs, strict=True):
            values = expected[output.name]
            if found.tobytes() != values.tobytes():
                # One that a layer makes under this name has been judged and replaced. Another is a view or a constant.
                step = 0 if interpreter.rounds_alike or not output.quantization else 1
                tolerance = _rounding(values, _OF_LARGEST) if values.dtype.kind == "f" else step
                if place := _difference(found, values, 0 if output.name in trace.made else tolerance):
                    raise DifferenceError(f"the output {output.name!r} differs after run {number}: {place}")
                _note_rounding(result, output.name, found, values)
        result.tensors.update(expected)
    return result


def _note_rounding(result: Agreement, name: str, found: NDArray[Any], due: NDArray[Any]) -> None:
    if due.dtype.kind == "f":
        result.rounded.add(name)
    else:
        result.steps = max(result.steps, int(_distance(found, due).max()))


def _difference(found: NDArray[Any], due: NDArray[Any], tolerance: float | NDArray[Any]) -> str:
    agrees = found == due
    if due.dtype.kind == "f":
        agrees |= np.isnan(found) & np.isnan(due)
    if np.any(tolerance):
        agrees |= _distance(found, due) <= tolerance
    wrong = np.flatnonzero(~agrees)
    if not wrong.size:
        return ""
    first = wrong[0]
    return f"element {first:,} is {found[first]!s} and not {due[first]!s} ({wrong.size:,} of {due.size:,} differ)"


def _distance(found: NDArray[Any], due: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.abs(found.astype(np.float64) - due))


def _integer_tolerance(layer: Layer, found: NDArray[Any], due: NDArray[Any]) -> float:
    """For an interpreter that rounds otherwise. A recurrent layer carries that on, so there the mean counts."""
    if layer.operator.kind in _RECURRENT and _distance(found, due).mean() <= _MEAN_RECURRENT_STEPS:
        return np.inf
    return 1 if layer.output.quantization else 0


def _float_tolerance(layer: Layer, due: NDArray[Any], known: Tensors) -> NDArray[Any]:
    tolerance, operator = (
        _rounding(due, _OF_LARGEST_RECURRENT if layer.operator.kind in _RECURRENT else _OF_LARGEST),
        layer.operator,
    )
    if operator.kind not in _SUMS:
        return tolerance
    largest = [_largest(known[each.name]) for each in _computed_floats(layer) if each.name in known]
    term = max(largest, default=0.0)
    if operator.kind in PRODUCTS and (weights := operator.input(1)):
        values = known.get(weights.name, weights.values)
        term *= (
            1 if values is None else _largest(values) * max(weights.quantization.scale if weights.quantization else [1])
        )
    return tolerance + _OF_TERM * term * terms(operator) ** 0.5


def _rounding(due: NDArray[Any], of_largest: float) -> NDArray[np.float64]:
    sizes = np.where(np.isfinite(due), np.abs(due), 0).astype(np.float64)
    return np.asarray(_OF_VALUE * sizes + of_largest * sizes.max(initial=0) + _SMALLEST)


def _largest(values: NDArray[Any]) -> float:
    return float(np.abs(values[np.isfinite(values)].astype(np.float64)).max(initial=0))


def _computed_floats(layer: Layer) -> list[Operand]:
    return [read.tensor for read in layer.reads if read.tensor.dtype == "float32" and not read.tensor.is_constant]


def _defined_range(operator: Operator) -> tuple[float, float]:
    """Of its floats. Interpreters differ among themselves on NaN, and on a float that its integer does not hold."""
    output = operator.output
    if operator.kind == "CAST" and np.dtype(output.dtype).kind in "iu":
        return np.iinfo(output.dtype).min - 1, np.iinfo(output.dtype).max + 1
    limit = 2.0**31 * output.scale if operator.kind == "QUANTIZE" else np.inf
    return -limit, limit


def _is_undefined(layer: Layer, known: Tensors, spoilt: set[str]) -> bool:
    if any(each.name in spoilt for each in (*layer.states, *(read.tensor for read in layer.reads))):
        return True
    lowest, highest = _defined_range(layer.operator)
    read = (known[each.name].astype(np.float64) for each in _computed_floats(layer) if each.name in known)
    return not all(((lowest < values) & (values < highest)).all() for values in read)


def _defect(operator: Operator, interpreter: Interpreter) -> str:
    for kind, position, dtype in interpreter.defects:
        if operator.kind == kind and (operand := operator.input(position)) and operand.dtype == dtype:
            return f"made by a {kind} with {dtype}, which that interpreter gets wrong"
    return ""
