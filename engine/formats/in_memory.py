"""A model that is given as an object, turned into the bytes of a file, so that it is read and checked like one."""

import json
import os
import sys
from collections.abc import Mapping
from typing import Any

from engine.base.errors import InputError
from engine.base.limits import MAX_MODEL_FILE_BYTES, require_at_most
from engine.formats.table import read_model_file
from engine.ir.source import Source


def source_of(model: Any, name: str | None = None) -> Source:
    """From a path, bytes, an `onnx.ModelProto`, graph JSON as a dict, or a buffer list as a DataFrame."""
    if isinstance(model, Source):
        return model
    if isinstance(model, str | os.PathLike):
        return read_model_file(model, name)
    if isinstance(model, bytes | bytearray | memoryview):
        require_at_most(len(model), MAX_MODEL_FILE_BYTES, "bytes")
        return Source(name or "model", bytes(model))
    if isinstance(model, Mapping):
        return Source(name or "graph.json", _json(model), format="graph")
    if is_a(model, "onnx", "ModelProto"):
        return Source(name or "model.onnx", _serialised(model), format="onnx")
    if is_a(model, "pandas", "DataFrame"):
        from engine.formats.buffer_csv import HEADINGS

        return Source(name or "buffers.csv", table_csv(model, HEADINGS), format="buffers")
    raise InputError(
        f"a {type(model).__name__} is not a model; give a path, bytes, an onnx.ModelProto, a dict or a DataFrame"
    )


def is_a(model: object, module: str, kind: str) -> bool:
    """Whoever holds such an object has imported its library, so the others need not be loaded."""
    return module in sys.modules and isinstance(model, getattr(sys.modules[module], kind))


def _json(graph: Mapping[str, Any]) -> bytes:
    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):  # numpy's numbers and arrays
            return value.tolist()
        if isinstance(value, Mapping):
            return dict(value)
        raise TypeError(f"it holds a {type(value).__name__}")

    try:
        return json.dumps(graph, default=plain).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the graph is not JSON data: {error}") from error


def _serialised(model: Any) -> bytes:
    from google.protobuf.message import EncodeError

    try:
        return bytes(model.SerializeToString())
    except (EncodeError, ValueError) as error:
        raise InputError("the model is over 2 GiB; save it with external data, and load the path") from error


def table_csv(table: Any, headings: Mapping[str, str]) -> bytes:
    """A DataFrame's text. Without a column of ids, the index names the buffers."""
    has_ids = any(headings.get(str(column).strip().lower()) == "id" for column in table.columns)
    return str(table.to_csv(index=not has_ids, index_label="id", float_format="%.17g")).encode()
