"""Walking protobuf's encoded fields where they lie, so that the weights among them are never read."""

from collections.abc import Iterator
from typing import Protocol, overload

VARINT, DELIMITED = 0, 2
_STARTS_WITH_NUMBER = (DELIMITED, VARINT)
_FIXED_BYTES = {1: 8, 5: 4}  # by encoding
MAX_DEPTH = 100  # the limit of protobuf's own parser


class Content(Protocol):
    """Bytes, a map, or a file that is read on demand."""

    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, place: int, /) -> int: ...
    @overload
    def __getitem__(self, place: slice, /) -> bytes: ...


class EncodingError(Exception):
    """Each format says in its own words which file this makes it."""

    def __init__(self, position: int, cause: str) -> None:
        super().__init__(f"at byte {position:,}, {cause}")
        self.cause = cause


def require_shallow(depth: int, position: int) -> None:
    if depth > MAX_DEPTH:
        raise EncodingError(position, "its parts are nested too deeply")


def fields(content: Content, start: int, stop: int) -> Iterator[tuple[int, int, int, int, int]]:
    """Of each field: its number, its encoding, where it starts and ends, and its value or, if delimited, its length."""
    while start < stop:
        tag, end, value = content[start], start + 1, 0
        if tag >= 0x80 and end < stop and (high := content[end]) < 0x80:
            tag, end = high << 7 | tag & 0x7F, end + 1
        elif tag >= 0x80:
            tag, end = read_varint(content, start, stop)
        number, encoding = tag >> 3, tag & 7
        if number and encoding in _STARTS_WITH_NUMBER:
            if end < stop and (value := content[end]) < 0x80:
                end += 1
            else:
                value, end = read_varint(content, end, stop)
            if encoding == DELIMITED:
                end += value
        elif number and encoding in _FIXED_BYTES:
            end += _FIXED_BYTES[encoding]
        else:
            raise EncodingError(start, "no field can start there")
        if end > stop:
            raise EncodingError(start, "a field runs past the end, so the file may be cut off")
        yield number, encoding, start, end, value
        start = end


def read_varint(content: Content, start: int, stop: int) -> tuple[int, int]:
    """The number at `start`, and the position after it."""
    number = shift = 0
    for byte in content[start : min(start + 10, stop)]:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return number, start + shift // 7
    raise EncodingError(start, "a number does not end, so the file may be cut off")


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def delimited(number: int, payload: bytes) -> bytes:
    return varint(number << 3 | DELIMITED) + varint(len(payload)) + payload
