"""Protobuf text into plain dicts and lists, for both text forms of a dump.

Protobuf's own text parser is pure Python and handles each token of each field. Dumps run to many megabytes, mostly of
fields that do not bear on memory, so this one takes a whole field with one match and decodes only those that it keeps.
"""

import re
from collections.abc import Callable
from typing import Any

from google.protobuf.text_encoding import CUnescape

from engine.base.errors import InputError
from engine.formats.graphengine.dump import DTYPES
from engine.formats.graphengine.schema import MESSAGES

_STRING = r""""[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'"""
_SCALAR = rf"(?:(?:{_STRING})\s*+)++|[\w.+-]++"  # strings in a row are one string
_TOKEN = re.compile(
    r"[ \n\r\t,;]*+(?:\#.*+[\s,;]*+)*+"  # separators and comments
    rf"(?:([}}>])|(\w++)\s*+(?::\s*+(?:({_SCALAR})|\[((?:{_SCALAR}|[\s,]++)*+)\])|:?\s*+[{{<])|(\S)|\Z)",
    re.ASCII,
)
_STRINGS, _SCALARS = re.compile(_STRING), re.compile(_SCALAR)
_PLAIN_STRING = re.compile(r'"([^"\\]*+)"\s*+')
_BOOLEANS = {"true": True, "True": True, "t": True, "1": True, "false": False, "False": False, "f": False, "0": False}
_DTYPE_BY_NUMBER = {str(number): name for number, name in enumerate(DTYPES)}


def _text(scalar: str) -> str:
    if plain := _PLAIN_STRING.fullmatch(scalar):
        return plain[1]
    if scalar[0] not in "\"'":
        raise ValueError(scalar)
    return b"".join(CUnescape(each[1:-1]) for each in _STRINGS.findall(scalar)).decode(errors="backslashreplace")


def _integer(scalar: str) -> int:
    if not -(2**63) <= (number := int(scalar, 0)) < 2**63:
        raise ValueError(scalar)
    return number


_DECODERS: dict[str, Callable[[str], Any]] = {
    "text": _text,
    "bytes": _text,
    "int": _integer,
    "bool": _BOOLEANS.__getitem__,
    "dtype": lambda scalar: _DTYPE_BY_NUMBER.get(scalar, scalar),
}
_Fields = dict[str, tuple[Any, bool]]  # by name: a decoder or the inner message's fields, and whether it is repeated


def _messages() -> dict[str, _Fields]:
    messages: dict[str, _Fields] = {name: {} for name in MESSAGES}
    for message, fields in MESSAGES.items():
        for _, name, kind, is_repeated in fields:
            messages[message][name] = _DECODERS.get(kind) or messages[kind], is_repeated
    return messages


_MESSAGES = _messages()


def parse(text: str, message: str = "Dump") -> dict[str, Any]:
    fields: _Fields = _MESSAGES[message]
    entry: dict[str, Any] = {}
    enclosing: list[tuple[_Fields, dict[str, Any]]] = []
    for token in _TOKEN.finditer(text):
        closing, name, scalar, listed, stray = token.groups()
        if name is None:
            if closing and enclosing:
                fields, entry = enclosing.pop()
            elif closing or stray:
                raise _refusal(token, f"no field starts at {text[token.end() - 1 :][:40].splitlines()[0]!r}")
            continue
        opens = scalar is None and listed is None
        if name not in fields:
            if opens:
                enclosing.append((fields, entry))
                fields = {}
            continue
        kind, is_repeated = fields[name]
        try:
            value: Any = {} if opens else kind(scalar) if scalar else list(map(kind, _SCALARS.findall(listed)))
        except (ValueError, KeyError, TypeError):
            raise _refusal(token, f"{name!r} cannot have the value {(scalar or listed)[:40]!r}") from None
        if is_repeated:
            entry.setdefault(name, []).extend((value,) if listed is None else value)
        elif name in entry or listed is not None:
            raise _refusal(token, f"{name!r} is given more than once")
        else:
            entry[name] = value
        if opens:
            if not isinstance(kind, dict):
                raise _refusal(token, f"{name!r} takes a value, not a message")
            enclosing.append((fields, entry))
            fields, entry = kind, value
    if enclosing:
        raise _refusal(token, "the file ends too early")
    return entry


def _refusal(token: re.Match[str], cause: str) -> InputError:
    line = token.string.count("\n", 0, len(token.string[: token.end()].rstrip())) + 1
    return InputError(f"line {line}: not a whole GraphEngine text dump: {cause}")
