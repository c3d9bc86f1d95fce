"""A model with its plan, as the files that go into a user's project, and the files that no output may replace."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from engine.base import files
from engine.base.c_text import sealed
from engine.base.errors import InputError, about
from engine.base.files import is_regular_file, write_files
from engine.export.c_files import SOURCE_SUFFIXES, headers_of, require_replaceable
from engine.formats import esphome
from engine.formats.table import FORMATS
from engine.formats.tflite import c_array
from engine.ir.model import Model
from engine.runtimes.runtime import Footprint


class ModelOutput:
    """Where a model will be written. Make it before the long work: it refuses at once what `write` would refuse."""

    def __init__(self, model: Model, path: Path, other_inputs: Iterable[Path | None] = ()) -> None:
        self._model, self._path = model, path
        self._inputs = [each for each in (model.path, *other_inputs) if each]
        self._require_safe()
        if model.format == "onnx":
            from engine.export.weight_files import require_movable

            require_movable(model.source, path)

    def write(self, content: bytes, ram: Footprint, weights: Mapping[str, bytes] | None = None) -> list[Path]:
        """Write the model and all that must lie beside it, or nothing. Gives the paths, the model's first.

        `weights` has new external data of an ONNX model, by the location that `content` gives it.
        """
        self._require_safe()  # the work may have taken long
        contents: Mapping[Path, bytes | Iterable[bytes]]
        if self._model.format == "onnx":
            from engine.export.weight_files import with_weights

            inputs = [*self._inputs, *(part for each in self._inputs for part in _parts_of(each))]
            with about(self._model.name):
                contents = with_weights(content, self._model.path, self._path, weights or {}, inputs)
        else:
            contents = model_files(self._model.format, content, ram, self._path)
        write_files(contents)
        return sorted(contents, key=lambda path: path != self._path)

    def _require_safe(self) -> None:
        require_suitable_name(self._model.format, self._path)
        header = self._path.with_suffix(".h") if self._path.suffix.lower() in SOURCE_SUFFIXES else None
        require_writable([self._path, header], self._inputs)
        if header:
            require_replaceable(header)


def require_writable(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """Call it before the work starts. An input's weights and headers are inputs too."""
    paths, inputs = list(filter(None, outputs)), list(inputs)
    files.require_writable(paths, inputs)
    existing = list(filter(os.path.exists, paths))
    for source in inputs if existing else ():
        for part in _parts_of(source):
            for path in existing:
                if files.is_same_file(path, part):
                    raise InputError(f"{path}: this belongs to the input file {source}, and is never overwritten")


def require_suitable_name(file_format: str, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix in c_array.SUFFIXES and file_format != "tflite":
        raise InputError(f"{path}: only a TensorFlow Lite model can be written as a C array")
    if suffix in SOURCE_SUFFIXES and set(path.stem) & set('"\\\n\r'):
        raise InputError(
            f"C cannot include a header named {path.stem + '.h'!r}; choose a name without quotes or line breaks"
        )


def model_files(file_format: str, content: bytes, ram: Footprint, path: Path) -> dict[Path, bytes]:
    """The model under that name. A name such as `model.cc` gives it as a C array, with a header beside it."""
    if path.suffix.lower() not in c_array.SUFFIXES:
        return {path: content}
    require_suitable_name(file_format, path)
    from engine.deploy.tflite.firmware import output_files

    texts = output_files(content, ram, path)
    return {each: text if each.suffix.lower() in SOURCE_SUFFIXES else sealed(text) for each, text in texts.items()}


def _parts_of(source: Path) -> list[Path]:
    """The other files that a model consists of."""
    suffix = source.suffix.lower()
    if suffix in FORMATS["onnx"].suffixes and is_regular_file(source):
        from engine.export.weight_files import weight_files_of

        return weight_files_of(source)
    if suffix in c_array.SUFFIXES:
        return headers_of(source)
    if suffix in (".json", ".txt") and is_regular_file(source):
        return esphome.model_files(source)
    return []
