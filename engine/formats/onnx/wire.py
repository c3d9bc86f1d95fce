"""Parsing a model file, with or without its weights.

A protobuf parser copies every byte. To leave the weights on disk, the encoded fields are walked in the file, and the
elements of each large tensor are skipped before the parser sees them.
"""

from typing import Any
from weakref import WeakKeyDictionary

from google.protobuf.message import DecodeError
from onnx import ModelProto, StringStringEntryProto, TensorProto

from engine.base.errors import InputError
from engine.formats.encoded import DELIMITED, Content, EncodingError, delimited, fields, require_shallow
from engine.formats.onnx.network import Network
from engine.ir.source import Source

LARGE_BYTES = 2**14  # shapes, axes and the other values that decide sizes are far smaller
LISTED = "listed"  # marks an emptied tensor whose elements the file lists one by one, which takes more to parse

_ELEMENT_FIELDS = {field.number for field in TensorProto.DESCRIPTOR.fields if field.name.endswith("_data")}
_KEPT_ELSEWHERE = TensorProto(data_location=TensorProto.EXTERNAL).SerializeToString()
_NOT_LISTS = (TensorProto.RAW_DATA_FIELD_NUMBER, TensorProto.EXTERNAL_DATA_FIELD_NUMBER)
_WAS_LISTED = TensorProto(external_data=[StringStringEntryProto(key=LISTED)]).SerializeToString()
_networks: WeakKeyDictionary[Source, Network] = WeakKeyDictionary()


def network_of(source: Source) -> Network:
    """The model without its large weights. Each source is parsed once, however many sizes it is read at."""
    if source not in _networks:
        _networks[source] = Network(load_structure(source))
    return _networks[source]


def load_structure(source: Source) -> ModelProto:
    """The model with its large tensors emptied and marked as external."""
    try:
        return _parse(_without_weights(source.content, 0, len(source.content), ModelProto.DESCRIPTOR, depth=0))
    except EncodingError as error:
        raise InputError(f"not an ONNX model, or a damaged one: {error}") from None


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


def _without_weights(file: Content, start: int, stop: int, message: Any, depth: int) -> bytes:
    require_shallow(depth, start)
    if message is TensorProto.DESCRIPTOR:
        kept, mark = [], _KEPT_ELSEWHERE
        for number, _, begin, end, _ in fields(file, start, stop):
            if number not in _ELEMENT_FIELDS:
                kept.append(file[begin:end])
            elif number not in _NOT_LISTS:
                mark = _KEPT_ELSEWHERE + _WAS_LISTED
        return b"".join(kept) + mark
    parts, copied = [], start
    for number, encoding, begin, end, length in fields(file, start, stop):
        known = message.fields_by_number.get(number) if encoding == DELIMITED and length > LARGE_BYTES else None
        if known and known.message_type:
            content = _without_weights(file, end - length, end, known.message_type, depth + 1)
            parts += [file[copied:begin], delimited(number, content)]
            copied = end
    return b"".join([*parts, file[copied:stop]])
