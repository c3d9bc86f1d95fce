"""Weights that a model keeps in files beside it. Only a run needs them."""

from collections.abc import Iterator
from pathlib import Path

from google.protobuf.message import Message
from onnx import TensorProto, ValueInfoProto

from engine.base.errors import InputError


def location_of(weight: TensorProto) -> str | None:
    """None for a weight that the model's own file holds, even if it was read without its elements."""
    locations = [entry.value for entry in weight.external_data if entry.key == "location"]
    return (locations[-1] or None) if locations and weight.data_location == TensorProto.EXTERNAL else None


def external_tensors(message: Message) -> Iterator[TensorProto]:
    """Those that name a file, however deep."""
    if isinstance(message, TensorProto):
        if location_of(message) is not None:
            yield message
    elif not isinstance(message, ValueInfoProto):
        for field, content in message.ListFields():
            if field.message_type:
                for part in content if field.is_repeated else [content]:
                    yield from external_tensors(part)


def require_external_data(message: Message, folder: Path, option: str = "run") -> None:
    """Every external file that the message names must be there and inside the model's folder."""
    for tensor in external_tensors(message):
        _require_file(tensor.name, location_of(tensor) or "", folder, option)


def _require_file(weight: str, location: str, folder: Path, option: str) -> None:
    try:
        path = (folder / location).resolve()
        is_inside = path.is_relative_to(folder)
        is_present = is_inside and path.is_file()
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"weight {weight!r} is kept in {location!r}, which is no usable path") from error
    if not is_inside:
        raise InputError(f"weight {weight!r} is kept in {location!r}, outside the model's folder, which is not opened")
    if not is_present:
        raise InputError(
            f"needs the weights, but {location!r}, which holds {weight!r}, is not beside the model; "
            "planning and checking do not need it",
            option=option,
        )
