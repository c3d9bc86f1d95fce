"""The ModelDefs of an `.om` file into the records that the text and JSON forms give too.

Protobuf's own parser would copy the weights, and passes over a damaged field as one that it does not know.
"""

from typing import Any

import msgspec

from engine.formats.encoded import DELIMITED, VARINT, Content, EncodingError, fields, read_varint, require_shallow
from engine.formats.graphengine.container import damaged, model_defs
from engine.formats.graphengine.dump import DTYPES, Attribute, Dump
from engine.formats.graphengine.schema import BY_NUMBER

_DTYPE_BY_NUMBER = dict(enumerate(DTYPES))
_NUMBERS = ("int", "bool", "dtype")
_SHORT_BYTES = 256


def decode(content: Content) -> list[Dump]:
    decoder = _Decoder(content)
    try:
        return [msgspec.convert(decoder.message("Dump", at.start, at.stop, 0), Dump) for at in model_defs(content)]
    except EncodingError as error:
        place = f"in or after op {decoder.last_op[:200]!r}" if decoder.last_op else "before the first op"
        raise damaged(f"{place}, {error.cause}") from None
    except msgspec.ValidationError as error:
        raise damaged(str(error)) from None


class _Decoder:
    def __init__(self, content: Content) -> None:
        self.content = content
        self.last_op = ""
        self.attributes: dict[bytes, Attribute] = {}  # most of a file is attributes, and most of those recur

    def message(self, message: str, start: int, stop: int, depth: int) -> dict[str, Any]:
        require_shallow(depth, start)
        known, content, attributes = BY_NUMBER[message], self.content, self.attributes
        entry: dict[str, Any] = {}
        value: Any
        for number, encoding, begin, end, amount in fields(content, start, stop):
            if number not in known:
                continue
            _, name, kind, is_repeated = known[number]
            if kind == "Attribute" and encoding == DELIMITED and amount <= _SHORT_BYTES:
                if (value := attributes.get(encoded := content[begin:end])) is None:
                    inner = self.message(kind, end - amount, end, depth + 1)
                    value = attributes[encoded] = msgspec.convert(inner, Attribute)
            elif kind in _NUMBERS and encoding == VARINT:
                value = _number(kind, amount, begin)
            elif encoding != DELIMITED or (kind in _NUMBERS and not is_repeated):
                raise EncodingError(begin, f"{name!r} has a value of the wrong kind")
            elif kind in _NUMBERS:
                entry.setdefault(name, []).extend(self.packed(kind, end - amount, end))
                continue
            elif kind in BY_NUMBER:
                value = self.message(kind, end - amount, end, depth + 1)
            else:
                value = _text(kind, content[end - amount : end], begin)
                if name == "name" and message == "DumpOp":
                    self.last_op = value
            if is_repeated:
                entry.setdefault(name, []).append(value)
            elif name in entry:
                raise EncodingError(begin, f"{name!r} is given more than once")
            else:
                entry[name] = value
        return entry

    def packed(self, kind: str, start: int, stop: int) -> list[Any]:
        if kind == "int" and (encoded := self.content[start:stop]).isascii():  # each is one byte
            return list(encoded)
        numbers = []
        while start < stop:
            number, start = read_varint(self.content, start, stop)
            numbers.append(_number(kind, number, start))
        return numbers


def _number(kind: str, number: int, position: int) -> int | bool | str:
    if number >= (2 if kind == "bool" else 2**64):
        raise EncodingError(position, "a number is out of range")
    if kind == "int":
        return number if number < 2**63 else number - 2**64
    return bool(number) if kind == "bool" else _DTYPE_BY_NUMBER.get(number, str(number))


def _text(kind: str, encoded: bytes, position: int) -> str:
    try:
        return encoded.decode(errors="strict" if kind == "text" else "backslashreplace")
    except UnicodeDecodeError:
        raise EncodingError(position, "a name is not UTF-8") from None
