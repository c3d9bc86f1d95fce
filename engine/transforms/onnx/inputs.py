"""The inputs that a user gives for the runs."""

import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

from engine.base.errors import InputError, about, suggestion
from engine.base.files import is_regular_file
from engine.base.limits import MAX_RUN_BYTES, require_at_most
from engine.formats.onnx.facts import Fact, format_shape, least_of
from engine.formats.onnx.inference import Inference
from engine.transforms.rewriter import UserInputs

_KINDS = {"f": "fiub", "i": "iub", "u": "iub", "b": "iub"}  # what an input of each kind may be given as


def checked_inputs(inputs: UserInputs, inference: Inference) -> dict[str, np.ndarray]:
    """An array for each input of the model, in its type and of the shape that is planned."""
    if isinstance(inputs, Mapping):
        return _fitted(inputs, inference)
    with about(os.fspath(inputs)):
        return _fitted(_read(inputs), inference)


def _read(path: str | os.PathLike[str]) -> dict[str, Any]:
    if not is_regular_file(Path(path)):
        raise InputError("there is no such file")
    try:
        with zipfile.ZipFile(path) as archive:
            require_at_most(sum(each.file_size for each in archive.infolist()), MAX_RUN_BYTES, "bytes of arrays")
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}") from error
    except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"not a file of numeric arrays, as numpy.savez writes one: {error}") from error


def _fitted(arrays: Mapping[str, Any], inference: Inference) -> dict[str, np.ndarray]:
    names = inference.network.main.inputs
    for name in arrays:
        if name not in names:
            known = f"{', '.join(map(repr, names))}{suggestion(str(name), names)}"
            raise InputError(f"has an array {name!r}, but the model's inputs are {known}", option="inputs")
    for name in names:
        if name not in arrays:
            raise InputError(f"has no array for input {name!r}", option="inputs")
    return {name: _converted(name, np.asarray(arrays[name]), inference.facts[name]) for name in names}


def _converted(name: str, array: np.ndarray, fact: Fact) -> np.ndarray:
    dtype = helper.tensor_dtype_to_np_dtype(fact.dtype)
    lengths = zip(array.shape, fact.shape, strict=False)
    if array.ndim != len(fact.shape) or not all(least_of(most) <= length <= most for length, most in lengths):
        shapes = f"{format_shape(array.shape)}, but the model is planned for {format_shape(fact.shape)}"
        raise InputError(f"has {name!r} in the shape {shapes}", option="inputs")
    if array.dtype == dtype or array.dtype.kind in _KINDS.get(dtype.kind, "fiub"):
        converted = array.astype(dtype, order="C")
        if dtype.kind not in "iub" or np.array_equal(converted, array):
            return converted
    raise InputError(f"has {name!r} as {array.dtype}, which does not convert to the model's {dtype}", option="inputs")
