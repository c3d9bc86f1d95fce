"""Numbers, arrays, structs and assembly as C that is also C++."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.codegen.library import Field, fields
from engine.runtimes.compiled.layer import Routine

C_TYPES = {
    **{name: f"{name}_t" for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64")},
    "float32": "float",
    "bool": "uint8_t",
}
_PER_LINE = {1: 20, 2: 16, 4: 8, 8: 4}  # by the bytes of an element
_INDENT = "    "


def number(value: Any, c_type: str) -> str:
    """Of a type that C or the kernels name."""
    if c_type not in ("float", "value_f32"):
        return "INT64_MIN" if value == -(2**63) else str(int(value))
    if math.isfinite(value):
        return f"{np.float32(value)!s}f"
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def array(name: str, values: NDArray[Any], *, is_in_words: bool = False) -> str:
    """`is_in_words` aligns it for assembly, which loads several words at once."""
    c_type, flat = C_TYPES[values.dtype.name], values.ravel()
    per_line = _PER_LINE[flat.itemsize]
    if flat.itemsize == 1:  # most weights are, and this is many times as quick
        cells = _byte_cells(flat.dtype.kind == "i")[flat.view(np.uint8)].tobytes().decode()
        width = per_line * len(cells) // len(flat)
        lines = [cells[start : start + width] for start in range(0, len(cells), width)]
    else:
        texts = [f"{number(value, c_type)}," for value in flat.tolist()]
        lines = [" ".join(texts[start : start + per_line]) for start in range(0, len(texts), per_line)]
    aligned = " __attribute__((aligned(4)))" if is_in_words and flat.itemsize < 4 else ""
    return f"static const {c_type} {name}[{len(flat)}]{aligned} = {{\n{_INDENT}" + f"\n{_INDENT}".join(lines) + "\n};"


def struct(name: str, kind: str, settings: Mapping[str, Any]) -> str:
    return "\n".join([f"static const struct {kind} {name} = {{", *_members(kind, settings, _INDENT), "};"])


def routine(name: str, assembly: Routine) -> str:
    lines = [f'{_INDENT * 2}"{line}\\n"' for line in assembly.lines]
    return "\n".join([f"/* {assembly.comment} */", f"ROUTINE({name})", "{", f"{_INDENT}__asm__(", *lines]) + ");\n}"


def _members(kind: str, settings: Mapping[str, Any], indent: str) -> Iterator[str]:
    """C++ cannot name them, so comments do."""
    assert {field.name for field in fields(kind)} == settings.keys(), f"struct {kind} has other fields: {settings}"
    for field in fields(kind):
        value = settings[field.name]
        if not fields(field.type):
            yield f"{indent}/* {field.name} */ {_numbers(field, value)},"
            continue
        braces = 1 if field.length is None else 2
        yield f"{indent}/* {field.name} */ {'{' * braces}"
        for position, inner in enumerate([value] if field.length is None else value):
            yield from [f"{indent}}}, {{"] if position else []
            yield from _members(field.type, inner, indent + _INDENT)
        yield f"{indent}{'}' * braces},"


def _numbers(field: Field, value: Any) -> str:
    if field.length is None:
        return number(value, field.type)
    assert len(value) <= field.length, f"{field.name} has room for {field.length}"
    return "{" + ", ".join(number(each, field.type) for each in (value if len(value) else [0])) + "}"


@cache
def _byte_cells(is_signed: bool) -> NDArray[np.bytes_]:
    values = np.arange(256, dtype=np.uint8).view(np.int8 if is_signed else np.uint8)
    return np.array([f"{value:4}," for value in values.tolist()], np.bytes_)
