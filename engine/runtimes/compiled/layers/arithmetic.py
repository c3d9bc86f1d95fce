"""Functions of two tensors, element by element, and the sum of many."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from engine.ops.operator import Operand, Operator
from engine.runtimes.compiled.layer import (
    SUFFIXES,
    Builder,
    Call,
    Layer,
    Scratch,
    connected,
    require,
    row_count,
    row_for_row,
)
from engine.runtimes.compiled.layers.broadcasting import pairing_of
from engine.runtimes.compiled.layers.checks import require_centred, require_type
from engine.runtimes.compiled.layers.elements import narrowing, require_lengths
from engine.runtimes.compiled.layers.scaling import factor, output_limits, scale_of


class Pair(IntEnum):
    """As pairs.h numbers them."""

    ADD = 0
    SUB = 1
    MUL = 2
    DIV = 3
    SQUARED_DIFFERENCE = 4
    FLOOR_DIV = 5
    FLOOR_MOD = 6
    MAXIMUM = 7
    MINIMUM = 8
    PRELU = 9
    PLANE = 10


# Each with the quantised types that it takes.
_OPERATIONS = {
    "ADD": ("int8", "int16"),
    "SUB": ("int8", "int16"),
    "MUL": ("int8", "int16"),
    "DIV": ("int8",),
    "SQUARED_DIFFERENCE": ("int8", "int16"),
    "FLOOR_DIV": (),
    "FLOOR_MOD": (),
}
_FAR_APART = "its scales are too far apart"
_MOST_BYTE_ADDENDS = 32  # the reference's sum has 12 bits before the point, and a sign


def arithmetic(operator: Operator) -> list[Layer]:
    """One of `_OPERATIONS`."""
    kind, output = operator.kind, operator.output
    left, right = _alike(operator, *_OPERATIONS[kind], "int32", "float32")
    limits = output_limits(operator)
    if output.dtype == "float32":
        return _plain(operator, limits)
    if output.dtype == "int32":
        require(not any(each.scale for each in (left, right, output)), "its int32 tensors are quantised")
        cause = f"it has the fused activation {operator.activation}, which TFLite Micro ignores for int32"
        require(kind != "ADD" or operator.activation == "NONE", cause)
        return _plain(operator, limits)
    scales = scale_of(left), scale_of(right), scale_of(output)
    if output.dtype == "int16" and kind not in ("ADD", "SUB"):
        require_centred(left, right, output)
    if kind in ("MUL", "DIV"):
        real = scales[0] * scales[1] / scales[2] if kind == "MUL" else scales[0] / (scales[1] * scales[2])
        require(kind == "MUL" or real < 2**22, _FAR_APART)
        return _scaled(operator, output=narrowing(real, output, limits))
    return _scaled(operator, **_terms(operator, left, right))


def extreme(operator: Operator) -> list[Layer]:
    """MAXIMUM and MINIMUM. Every reference compares the stored numbers, whatever their scales."""
    _alike(operator, "int8", "uint8", "int16", "int32", "int64", "float32")
    return _plain(operator, {"lowest": -(2**31), "highest": 2**31 - 1} if operator.output.dtype == "int32" else None)


def prelu(operator: Operator) -> list[Layer]:
    source, slopes, output = connected(operator, 0), connected(operator, 1), operator.output
    require_type(source, "int8", "int16", "float32")
    require_type(output, source.dtype)
    require_type(slopes, "float32" if source.dtype == "float32" else "int8")
    if source.dtype == "float32":
        return _plain(operator)
    above = narrowing(scale_of(source) / scale_of(output), output)
    below = factor(source.scale * scale_of(slopes) / output.scale)
    return _scaled(operator, output=above, below_zero=below._asdict())


def add_n(operator: Operator) -> list[Layer]:
    output = operator.output
    addends = [connected(operator, position) for position in range(max(len(operator.inputs), 1))]
    require_type(output, "int8", "float32")
    for addend in addends:
        require_type(addend, output.dtype)
        require_lengths(addend, output.shape)
    rows = row_count(output.shape)
    count, calls = output.count // rows, []
    if output.dtype == "float32":
        for position, addend in enumerate(addends):
            read = row_for_row(addend, rows, is_elementwise=addend.name not in {each.name for each in addends[1:]})
            calls.append(Call("add_onto_f32", {"count": count, "is_first": position == 0}, (read,)))
        return [Layer(operator, output, rows, tuple(calls))]
    require(len({scale_of(each) for each in addends}) == 1, "its inputs have different scales")
    require(not any(each.zero_point for each in addends), "its inputs have a zero point, which TFLite Micro miscounts")
    require(len(addends) <= _MOST_BYTE_ADDENDS, f"it has more than {_MOST_BYTE_ADDENDS} int8 inputs")
    real = addends[0].scale / (2**19 * scale_of(output))
    require(real < 1, _FAR_APART)
    for position, addend in enumerate(addends):
        ends = {"is_first": position == 0, "is_last": position == len(addends) - 1}
        arguments = row_for_row(addend, rows, is_elementwise=True), Scratch("int16")
        calls.append(Call("add_onto_i8", {"count": count, **ends, "output": narrowing(real, output)}, arguments))
    return [Layer(operator, output, rows, tuple(calls), scratch=2 * count)]


def _alike(operator: Operator, *dtypes: str) -> tuple[Operand, Operand]:
    left, right = connected(operator, 0), connected(operator, 1)
    require_type(left, *dtypes)
    require_type(right, left.dtype)
    require_type(operator.output, left.dtype)
    return left, right


def _terms(operator: Operator, left: Operand, right: Operand) -> dict[str, Any]:
    """Both go to twice the greater of their scales, made finer by as many bits as the result has room for."""
    output, shared = operator.output, 2 * max(left.scale, right.scale)
    reals = [left.scale / shared, right.scale / shared]
    if operator.kind == "SQUARED_DIFFERENCE":
        bits = 7 if output.dtype == "int8" else 0
        real = shared * shared / (4**bits * output.scale)
    else:
        bits = 20 if output.dtype == "int8" else 15
        real = shared / (2**bits * output.scale)
        require(real < 1, _FAR_APART)
    terms = [
        {"zero_point": operand.zero_point, "bits": bits, "factor": factor(each)._asdict()}
        for operand, each in zip((left, right), reals, strict=True)
    ]
    return {"left": terms[0], "right": terms[1], "output": narrowing(real, output, output_limits(operator))}


def _plain(operator: Operator, limits: Mapping[str, float] | None = None) -> list[Layer]:
    return _paired(operator, f"pair_up_{SUFFIXES[operator.output.dtype]}", limits or {"lowest": 0, "highest": 0})


def _scaled(operator: Operator, **settings: Any) -> list[Layer]:
    """The settings are those of a `struct scaled_pair` that the operator needs."""
    left, right, unused = connected(operator, 0), connected(operator, 1), factor(0)._asdict()
    defaults = {
        "left": {"zero_point": left.zero_point, "bits": 0, "factor": unused},
        "right": {"zero_point": right.zero_point, "bits": 0, "factor": unused},
        "below_zero": unused,
        "plane": dict.fromkeys(("left", "right", "offset", "shift"), 0),
    }
    return _paired(operator, f"pair_up_scaled_{SUFFIXES[left.dtype]}_{SUFFIXES[right.dtype]}", defaults | settings)


def _paired(operator: Operator, kernel: str, settings: Mapping[str, Any]) -> list[Layer]:
    pairing = pairing_of(connected(operator, 0), connected(operator, 1), operator.output)
    settings = {"pairs": pairing.settings, "operation": Pair[operator.kind], **settings}
    return [Layer(operator, operator.output, pairing.rows, (Call(kernel, settings, (*pairing.reads, None)),))]


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(_OPERATIONS, arithmetic),
    **dict.fromkeys(("MAXIMUM", "MINIMUM"), extreme),
    "PRELU": prelu,
    "ADD_N": add_n,
}
