"""The fields of each table in a .tflite file, and the members of its enums and unions."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, NamedTuple

from engine.formats.tflite import layouts
from engine.ops.kinds import TFLITE_POOLS, TFLITE_REDUCTIONS

IDENTIFIER = b"TFL3"

Kind = Literal["scalar", "numbers", "string", "table", "tables", "union"]

_CODES = {"bool": "?", "i8": "b", "u8": "B", "u16": "H", "i32": "i", "u32": "I", "i64": "q", "u64": "Q", "f32": "f"}
# The schema does not say which options belong to an operator. Most are named after it; these are the others.
_SHARED_OPTIONS = {
    "Pool2DOptions": " ".join(TFLITE_POOLS),
    "ReducerOptions": " ".join(TFLITE_REDUCTIONS),
    "MaximumMinimumOptions": "MAXIMUM MINIMUM",
    "L2NormOptions": "L2_NORMALIZATION",
    "SequenceRNNOptions": "UNIDIRECTIONAL_SEQUENCE_RNN",
    "Conv3DOptions": "CONV_3D_TRANSPOSE",
    "RandomOptions": "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL",
}


class SchemaField(NamedTuple):
    slot: int
    kind: Kind
    type: str  # a `struct` code for numbers, or the name of a table or of a union
    default: Any = None


def _entries(text: str) -> dict[str, list[str]]:
    return {name: words for name, *words in map(str.split, re.split(r"\n(?=\w)", text.strip()))}


_TABLES, _MEMBERS = _entries(layouts.TABLES), _entries(layouts.MEMBERS)


@cache
def members(enum: str) -> Mapping[int, str]:
    """Those of an enum or a union, by number."""
    found, number = {}, 0
    for word in _MEMBERS[enum]:
        if word.endswith(":"):
            number = int(word[:-1])
        else:
            found[number] = word
            number += 1
    return found


DTYPES = tuple(members("TensorType").values())
OPERATOR_NAMES = members("BuiltinOperator")


@cache
def fields(table: str) -> Mapping[str, SchemaField]:
    """By name. An unknown table has none."""
    found: dict[str, SchemaField] = {}
    for word in _TABLES.get(table, ()):
        declaration, _, default = word.partition("=")
        name, _, type_name = declaration.partition(":")
        if type_name in _MEMBERS:
            found[f"{name}_type"] = _field(len(found), "u8", 0)
        found[name] = _field(len(found), type_name or "i32", int(default or 0))
    return found


def _field(slot: int, type_name: str, default: int) -> SchemaField:
    if type_name.endswith("[]"):
        element = type_name.removesuffix("[]")
        return SchemaField(slot, "numbers" if element in _CODES else "tables", _CODES.get(element, element))
    if type_name in _CODES:
        return SchemaField(slot, "scalar", _CODES[type_name], {"bool": bool, "f32": float}.get(type_name, int)(default))
    if type_name == "string":
        return SchemaField(slot, "string", "")
    return SchemaField(slot, "union" if type_name in _MEMBERS else "table", type_name)


@cache
def options_table(op: str) -> str:
    """The name of a built-in operator's options table, or "" if it has none."""
    tables = [*members("BuiltinOptions").values(), *members("BuiltinOptions2").values()]
    named = (table for table in tables if table.upper() == f"{op.replace('_', '')}OPTIONS")
    shared = (table for table, ops in _SHARED_OPTIONS.items() if op in ops.split())
    return next(shared, "") or next(named, "")


@cache
def defaults(table: str) -> Mapping[str, Any]:
    return {name: field.default for name, field in fields(table).items()}
