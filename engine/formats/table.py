"""Every file format, and which one a file is in. A format's code is imported only when it is used."""

import os
import re
from contextlib import suppress
from pathlib import Path, PurePath
from pkgutil import resolve_name
from typing import NamedTuple

from engine.base import limits
from engine.base.errors import InputError, about
from engine.formats import esphome
from engine.formats.graphengine import is_compiled_model
from engine.formats.tflite import c_array
from engine.ir.model import Dimension, Reading, Sizes
from engine.ir.source import Source, read_source


class Format(NamedTuple):
    title: str
    suffixes: tuple[str, ...]
    read: str  # module:name within this package
    mark: bytes | None = None  # a pattern that tells it from a later format with the same suffix
    dimensions: str | None = None  # given like `read`


FORMATS = {
    "onnx": Format("ONNX model", (".onnx",), "onnx.reader:read", dimensions="onnx.dimensions:dimensions"),
    "tflite": Format("TensorFlow Lite model", (".tflite", ".lite", *c_array.SUFFIXES), "tflite.reader:read"),
    "graphengine-binary": Format("compiled Ascend model", (".om",), "graphengine.reader:read_binary"),
    "graphengine-json": Format("GraphEngine model", (".json",), "graphengine.reader:read_json", mark=rb'"op"\s*:\s*\['),
    "graph": Format("graph JSON", (".json",), "graph_json:read"),
    "graphengine-text": Format(
        "GraphEngine dump", (".txt", ".pbtxt"), "graphengine.reader:read_text", mark=rb"(?m)^[ \t]*graph:?\s*\{"
    ),
    "buffers": Format("buffer list", (".csv", ".tsv", ".txt"), "buffer_csv:read"),
}
SUFFIXES = tuple(dict.fromkeys(suffix for entry in FORMATS.values() for suffix in entry.suffixes))

_BINARY_SUFFIXES = (".onnx", ".tflite", ".lite", ".om")
_JSON_START = rb"(\xef\xbb\xbf)?\s*\{"
# Bytes in memory have no name. An ONNX model starts with the tag of its first field, the IR version.
_SUFFIX_BY_START = {rb"\x08": ".onnx", _JSON_START: ".json", rb"": ".txt"}
_NOT_A_MODEL = {
    b"version https://git-lfs": "this is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`",
    b"PK\x03\x04": "this is a ZIP archive, such as a workbook or a checkpoint; export it as CSV, ONNX or TFLite",
    b"\x1f\x8b": "this is a gzip archive; unpack it first",
    b"<!DOCTYPE html": "this is a web page, not the file that it shows; download the raw file",
}


def read(source: Source, kind: str, sizes: Sizes) -> Reading:
    return resolve_name(f"{__package__}.{FORMATS[kind].read}")(source, sizes)


def dimensions(source: Source) -> tuple[Dimension, ...]:
    """What the file itself says about its named dimensions, before any of them has a value."""
    source, kind = identify(source)
    reference = FORMATS[kind].dimensions
    return resolve_name(f"{__package__}.{reference}")(source) if reference else ()


def read_model_file(path: str | os.PathLike[str], name: str | None = None, *, is_private: bool = False) -> Source:
    """Of a compiled Ascend model only the graphs are taken. Nothing needs its weights, which may be many gigabytes."""
    name = name or os.fspath(path)
    with about(name), suppress(OSError):  # `read_source` says why a file cannot be read
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                if is_compiled_model(file.read(8)):
                    from engine.formats.graphengine.container import without_weights

                    return Source(name, without_weights(file), Path(path))
    return read_source(path, name, _most_bytes(name), is_private=is_private)


def _most_bytes(name: str) -> int:
    """The size limit for a file of this name. Text takes far longer to read than a model, whose weights are skipped."""
    is_text = PurePath(name).suffix.lower() in set(SUFFIXES) - set(_BINARY_SUFFIXES)
    return limits.MAX_TEXT_FILE_BYTES if is_text else limits.MAX_MODEL_FILE_BYTES


def require_content(source: Source) -> None:
    """Refuse a file that is empty or a mere stand-in."""
    head = source.content[:64]
    if not head:
        raise InputError("the file is empty")
    for start, cause in _NOT_A_MODEL.items():
        if head.startswith(start):
            raise InputError(cause)


def identify(source: Source) -> tuple[Source, str]:
    """The model that a file holds, and its format."""
    if source.format:
        return source, source.format
    if is_compiled_model(source.content[:8]):
        return source, "graphengine-binary"
    if PurePath(source.name).suffix.lower() == ".om2":
        raise InputError("an OM2 package is not read; compile the model to an .om file")
    require_content(source)
    source = c_array.unpacked(source)
    if may_be_json(source):
        source = esphome.opened(source)
    return source, _format_of(source)


def may_be_json(source: Source) -> bool:
    """Issue trackers take a manifest only as .txt."""
    is_text = PurePath(source.name).suffix.lower() in (".json", ".txt") or source.path is None
    return is_text and bool(re.match(_JSON_START, source.content))


def _format_of(source: Source) -> str:
    if source.content[4:8] == b"TFL3":
        return "tflite"
    suffix = PurePath(source.name).suffix.lower()
    if source.path is None and suffix not in SUFFIXES:
        suffix = next(suffix for start, suffix in _SUFFIX_BY_START.items() if re.match(start, source.content))
    if any(entry.mark and suffix in entry.suffixes for entry in FORMATS.values()):  # before a search through it all
        limits.require_at_most(len(source.content), limits.MAX_TEXT_FILE_BYTES, "bytes of text")
    for key, entry in FORMATS.items():
        if suffix in entry.suffixes and (entry.mark is None or re.search(entry.mark, source.content)):
            return key
    cause = "it is no GraphEngine dump" if suffix in SUFFIXES else f"the suffix {suffix!r} names no known format"
    raise InputError(f"{cause}; memplan reads {', '.join(SUFFIXES)}")
