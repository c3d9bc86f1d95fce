"""The files that hold an ONNX model's external weights: where they lie, and taking them along to a new model."""

import filecmp
import mmap
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from onnx import StringStringEntryProto, TensorProto

from engine.base.errors import InputError
from engine.base.files import is_regular_file, is_same_file, is_stream
from engine.formats.onnx.external import external_tensors, location_of
from engine.formats.onnx.wire import load_structure, load_whole
from engine.ir.source import Source

_ALIGNMENT = 2**16  # a runtime can map a file from such an offset on every system
_CHUNK_BYTES = 2**22
_LONGEST_NAME_BYTES = 200
_MARK = b"\nWeights written by memplan, which replaces this file only while it is unchanged. Checksum "
_TRAILER_BYTES = len(_MARK) + 8


def weight_files_of(model: Path) -> list[Path]:
    """Every path at which a runtime may look. A model that cannot be read has none; loading it tells the user why."""
    try:
        with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            locations = _locations(Source(model.name, content))
    except (OSError, ValueError):
        return []
    return [folder / location for location in locations for folder in _folders(model)]


def require_movable(source: Source, destination: Path) -> None:
    """Refuse a destination from which the model could not find its weights."""
    for location in _locations(source):
        _file_to_copy(location, source.path, destination)


def with_weights(
    content: bytes, origin: Path | None, destination: Path, new: Mapping[str, bytes], inputs: Sequence[Path]
) -> dict[Path, bytes | Iterable[bytes]]:
    """The model, after one file with all the weights that it would not find from its new place.

    `content` names files as seen from `origin`, or keys of `new`. The one file is named after the model, so that no
    two models share it, and it takes a name that replaces nothing but an earlier such file.
    """
    source = Source(destination.name, content)
    locations = _locations(source)
    found = {each: new[each] if each in new else _file_to_copy(each, origin, destination) for each in locations}
    parts = {location: part for location, part in found.items() if part is not None}
    if not parts:
        return {destination: content}
    if is_stream(destination):
        raise InputError(f"{destination}: the model's weights need a file beside it, so it must be a file itself")
    path = _free_path(destination, [*inputs, *(destination.parent / each for each in locations if each not in parts)])
    sizes = {name: len(part) if isinstance(part, bytes) else part.stat().st_size for name, part in parts.items()}
    starts, end = {}, 0
    for location, size in sizes.items():
        starts[location] = end + -end % _ALIGNMENT
        end = starts[location] + size
    model = load_whole(source)
    for tensor in external_tensors(model):
        if (location := _location(tensor)) in parts:
            _redirect(tensor, path.name, starts[location], sizes[location])
    return {path: _sealed(_joined(parts.values())), destination: model.SerializeToString()}


def _folders(model: Path) -> list[Path]:
    """A model that is a symbolic link may have its weights beside either end."""
    return [model.parent.resolve(), model.resolve().parent]


def _locations(source: Source) -> list[str]:
    return list(dict.fromkeys(map(_location, external_tensors(load_structure(source)))))


def _location(tensor: TensorProto) -> str:
    return os.fsdecode(location_of(tensor) or "")


def _file_to_copy(location: str, origin: Path | None, destination: Path) -> Path | None:
    """None if the new model finds the same bytes under that name, or if there is no such file."""
    folders = _folders(origin) if origin else []
    file = next((folder / location for folder in folders if is_regular_file(folder / location)), None)
    there = destination.parent.resolve() / location
    if file is None or is_stream(destination) or os.path.normpath(file) == os.path.normpath(there):
        return None
    if not any(map(file.resolve().is_relative_to, folders)):  # a model must not get at any file that it cares to name
        raise InputError(
            f"{destination}: the model would not find its weights from there, and {location!r} is not copied, "
            "because it lies outside the model's folder; write the new model beside the old one"
        )
    if not os.access(file, os.R_OK):
        raise InputError(f"{file}: the weights cannot be read, so they cannot be copied to the new model")
    # ONNX Runtime follows no link out of the model's folder.
    is_usable = is_regular_file(there) and there == there.resolve() and not is_same_file(there, destination)
    return None if is_usable and os.access(there, os.R_OK) and filecmp.cmp(file, there, shallow=False) else file


def _free_path(destination: Path, in_use: Sequence[Path]) -> Path:
    # A location must be UTF-8, and loaders take these characters for parts of a path.
    name = destination.name.encode(errors="replace")[:_LONGEST_NAME_BYTES].decode(errors="ignore")
    name = re.sub(r"\.{2,}|\.$|[\\:?]", "_", name)
    paths = (destination.with_name(f"{name}.{number}.data" if number > 1 else f"{name}.data") for number in count(1))
    return next(
        path
        for path in paths
        if not any(path == used or is_same_file(path, used) for used in in_use)
        and (not os.path.lexists(path) or (_is_unchanged(path) and not _serves_another(path, destination)))
    )


def _serves_another(weights: Path, destination: Path) -> bool:
    """A model that was copied or renamed still names the weights that it was written with."""
    models = (each for each in destination.parent.iterdir() if each.suffix.lower() == ".onnx" and is_regular_file(each))
    others = (each for each in models if each.resolve() != destination.resolve())
    return any(is_same_file(weights, used) for each in others for used in weight_files_of(each))


def _redirect(tensor: TensorProto, name: str, start: int, file_size: int) -> None:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    try:
        offset = int(entries.get("offset") or 0)
        length = int(entries.get("length") or file_size - offset)
    except ValueError as error:
        raise InputError(f"weight {tensor.name!r} has an offset or a length that is no number") from error
    if not 0 <= offset <= offset + length <= file_size:
        raise InputError(f"weight {tensor.name!r} lies past the end of {entries['location']!r}, which may be cut off")
    # Other entries, such as ONNX Runtime's packed copies, hold offsets of their own. A checksum is the old file's.
    kept = {} if start else {key: value for key, value in entries.items() if key != "checksum"}
    moved = kept | {"location": name, "offset": str(start + offset), "length": str(length)}
    del tensor.external_data[:]
    tensor.external_data.extend(StringStringEntryProto(key=key, value=value) for key, value in moved.items())


def _joined(parts: Iterable[bytes | Path]) -> Iterator[bytes]:
    written = 0
    for part in parts:
        yield bytes(-written % _ALIGNMENT)
        written = 0
        for chunk in [part] if isinstance(part, bytes) else _chunks(part, part.stat().st_size):
            written += len(chunk)
            yield chunk


def _chunks(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        for start in range(0, size, _CHUNK_BYTES):
            yield file.read(min(_CHUNK_BYTES, size - start))


def _sealed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    checksum = 0
    for chunk in chunks:
        checksum = zlib.crc32(chunk, checksum)
        yield chunk
    yield _MARK + b"%08x" % checksum


def _is_unchanged(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    size = max(0, path.stat().st_size - _TRAILER_BYTES)
    with path.open("rb") as file:
        file.seek(size)
        trailer = file.read()
    return trailer.startswith(_MARK) and any(chunk == trailer for chunk in _sealed(_chunks(path, size)))
