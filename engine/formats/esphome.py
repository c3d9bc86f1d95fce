"""The manifest of an ESPHome wake word, which names a TensorFlow Lite model and the arena that it gets."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

from engine.base.errors import InputError
from engine.base.files import is_regular_file
from engine.ir.source import Source, read_source

_MARK = re.compile(rb'"micro"')
_FIRST_VERSION_ARENA = 45_672  # ESPHome gives this to every manifest of version 1, which states none
_WEB_ADDRESS = re.compile(r"\s*[a-z][a-z0-9+.-]+://", re.IGNORECASE)


@dataclass(frozen=True, eq=False, kw_only=True)
class ManifestSource(Source):
    """The model's bytes, under the manifest's name and path."""

    arena: int  # its tensor_arena_size

    @cached_property
    def model(self) -> Source:
        return Source(self.name, self.content, self.path)


class Manifest(NamedTuple):
    model: str  # a path, or a web address
    arena: int

    @property
    def file_name(self) -> str:
        return PureWindowsPath(self.model.partition("?")[0]).name

    def with_model(self, manifest: Source, model: Source) -> ManifestSource:
        """For a model that the user gave beside the manifest's own file."""
        try:
            return ManifestSource(manifest.name, _model_bytes(model), manifest.path, arena=self.arena)
        except InputError as error:
            raise InputError(f"its model {model.name!r}: {error.args[0]}") from error


def read_manifest(source: Source) -> Manifest | None:
    """None for any other JSON."""
    manifest = _manifest(source)
    return None if manifest is None else Manifest(arena=_arena(manifest), model=_model_name(manifest))


def opened(source: Source) -> Source:
    """The model that a manifest names. Any other JSON is returned as it is."""
    manifest = read_manifest(source)
    if manifest is None:
        return source
    name, arena = manifest
    instead = f"open the model itself, with a RAM budget of {arena:,} bytes, the manifest's tensor_arena_size"
    if _WEB_ADDRESS.match(name):
        raise InputError(
            f"this ESPHome manifest gives its model as a web address, which is never fetched; download it and {instead}"
        )
    if not _is_within_folder(name):
        raise InputError(f"this ESPHome manifest's model, {name!r}, lies outside the manifest's folder; {instead}")
    path = source.path and source.path.parent / name
    if path is None or not is_regular_file(path):
        raise InputError(
            f"this ESPHome manifest came without its model, {name!r}, which must lie beside it; or {instead}"
        )
    try:
        content = _model_bytes(read_source(path))
    except InputError as error:
        raise InputError(f"its model {name!r}: {error.args[0]}") from error
    return ManifestSource(source.name, content, source.path, arena=arena)


def model_files(path: Path) -> list[Path]:
    """The model that this file names, if it is a manifest."""
    try:
        manifest = _manifest(read_source(path))
        return [path.parent / _model_name(manifest)] if manifest else []
    except InputError:  # opening it says what is wrong
        return []


def _manifest(source: Source) -> dict[str, Any] | None:
    if not _MARK.search(source.content):
        return None
    from engine.formats.json_document import read_document

    document = read_document(source)
    is_manifest = isinstance(document, dict) and ("micro" in document or document.get("type") == "micro")
    return document if is_manifest else None


def _model_name(manifest: dict[str, Any]) -> str:
    name = manifest.get("model")
    if not isinstance(name, str) or not name or "\0" in name:
        raise InputError("this ESPHome manifest needs the name of a .tflite file under 'model'")
    return name


def _arena(manifest: dict[str, Any]) -> int:
    settings = manifest.get("micro")
    size = settings.get("tensor_arena_size") if isinstance(settings, dict) else None
    if size is None:
        if manifest.get("version") in (1, "1"):
            return _FIRST_VERSION_ARENA
        raise InputError("this ESPHome manifest lacks 'tensor_arena_size' under 'micro'")
    if not re.fullmatch(r"[0-9]{1,10}", str(size)):  # ESPHome takes it in quotes too
        raise InputError(f"micro.tensor_arena_size must be a whole number of bytes, not {str(size)[:40]!r}")
    return int(size)


def _is_within_folder(name: str) -> bool:
    """An uploaded manifest must not reach the server's other files."""
    return not any(path.anchor or ".." in path.parts for path in (PurePosixPath(name), PureWindowsPath(name)))


def _model_bytes(model: Source) -> bytes:
    if model.content[4:8] != b"TFL3":
        raise InputError("not a TensorFlow Lite model; if it was saved from a web page, download the raw file")
    return model.content[:]
