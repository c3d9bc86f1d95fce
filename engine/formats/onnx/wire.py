"""Parsing a model file, with or without its weights.

A protobuf parser copies every byte. To leave the weights on disk, the encoded fields are walked in the file, and the
elements of each large tensor are skipped before the parser sees them.
"""

from collections.abc import Iterator
from mmap import mmap
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from google.protobuf.message import DecodeError
from onnx import ModelProto, StringStringEntryProto, TensorProto

from engine.base.errors import InputError
from engine.formats.onnx.network import Network
from engine.ir.source import Source

LARGE_BYTES = 2**14  # shapes, axes and the other values that decide sizes are far smaller
LISTED = "listed"  # marks an emptied tensor whose elements the file lists one by one, which takes more to parse
_MAX_DEPTH = 100  # the parser's own limit

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_ELEMENT_FIELDS = {field.number for field in TensorProto.DESCRIPTOR.fields if field.name.endswith("_data")}
_KEPT_ELSEWHERE = TensorProto(data_location=TensorProto.EXTERNAL).SerializeToString()
_NOT_LISTS = (TensorProto.RAW_DATA_FIELD_NUMBER, TensorProto.EXTERNAL_DATA_FIELD_NUMBER)
_WAS_LISTED = TensorProto(external_data=[StringStringEntryProto(key=LISTED)]).SerializeToString()
_networks: WeakKeyDictionary[Source, Network] = WeakKeyDictionary()


class _Field(NamedTuple):
    number: int
    start: int
    payload: int  # where the content of a delimited field starts; `stop` for any other
    stop: int


def network_of(source: Source) -> Network:
    """The model without its large weights. Each source is parsed once, however many sizes it is read at."""
    if source not in _networks:
        _networks[source] = Network(load_structure(source))
    return _networks[source]


def load_structure(source: Source) -> ModelProto:
    """The model with its large tensors emptied and marked as external."""
    return _parse(_without_weights(source.content, 0, len(source.content), ModelProto.DESCRIPTOR, depth=0))


def load_whole(source: Source) -> ModelProto:
    """The model with the weights that the file itself holds. External data stays unopened."""
    return _parse(source.content[:])


def _parse(encoded: bytes) -> ModelProto:
    try:
        model = ModelProto.FromString(encoded)
    except DecodeError as error:
        raise InputError(f"not an ONNX model, or a damaged one: {error}") from error
    if not model.HasField("graph"):
        raise InputError("not an ONNX model, or one that is cut off: it holds no graph")
    return model


def _without_weights(file: bytes | mmap, start: int, stop: int, message: Any, depth: int) -> bytes:
    if depth > _MAX_DEPTH:
        raise _damaged(start, "its parts are nested too deeply")
    fields = _fields(file, start, stop)
    if message is TensorProto.DESCRIPTOR:
        kept, mark = [], _KEPT_ELSEWHERE
        for field in fields:
            if field.number not in _ELEMENT_FIELDS:
                kept.append(file[field.start : field.stop])
            elif field.number not in _NOT_LISTS:
                mark = _KEPT_ELSEWHERE + _WAS_LISTED
        return b"".join(kept) + mark
    parts = []
    for field in fields:
        known = message.fields_by_number.get(field.number) if field.stop - field.payload > LARGE_BYTES else None
        if known and known.message_type:
            content = _without_weights(file, field.payload, field.stop, known.message_type, depth + 1)
            tag = _encode_varint(field.number << 3 | _DELIMITED)
            parts += [file[start : field.start], tag, _encode_varint(len(content)), content]
            start = field.stop
    return b"".join([*parts, file[start:stop]])


def _fields(file: bytes | mmap, position: int, stop: int) -> Iterator[_Field]:
    while position < stop:
        tag, end = _decode_varint(file, position, stop)
        number, encoding = tag >> 3, tag & 7
        length = 0
        if not number or encoding not in (_VARINT, _FIXED64, _DELIMITED, _FIXED32):
            raise _damaged(position, "no field can start there")
        if encoding == _DELIMITED:
            length, end = _decode_varint(file, end, stop)
        elif encoding == _VARINT:
            _, end = _decode_varint(file, end, stop)
        else:
            end += 8 if encoding == _FIXED64 else 4
        if end + length > stop:
            raise _damaged(position, "a field runs past the end, so the file may be cut off")
        yield _Field(number, position, end, end + length)
        position = end + length


def _decode_varint(file: bytes | mmap, start: int, stop: int) -> tuple[int, int]:
    """The number at `start`, and the position after it."""
    number = 0
    for index, byte in enumerate(file[start : min(start + 10, stop)]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    raise _damaged(start, "a number does not end, so the file may be cut off")


def _encode_varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _damaged(position: int, cause: str) -> InputError:
    return InputError(f"not an ONNX model, or a damaged one: at byte {position:,}, {cause}")
