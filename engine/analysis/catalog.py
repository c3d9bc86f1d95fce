"""What a front end can offer, and the engine's own ways to read and write what users type."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from engine.base.errors import VerdictError, about, suggestion
from engine.base.limits import MAX_MODEL_FILE_BYTES
from engine.base.units import format_size, parse_percentage, parse_size
from engine.formats.table import FORMATS, dimensions
from engine.ir.model import Sizes
from engine.ir.spaces import MAIN
from engine.ir.target import TARGETS
from engine.packing.table import STRATEGIES
from engine.planning.loading import load_all
from engine.runtimes.table import runtime_class

__all__ = [
    "MAIN",
    "MAX_MODEL_FILE_BYTES",
    "STRATEGIES",
    "TARGETS",
    "Sizes",
    "VerdictError",
    "about",
    "dimensions",
    "format_size",
    "format_title",
    "graph_schema",
    "kernel_libraries",
    "known_releases",
    "load_all",
    "parse_percentage",
    "parse_size",
    "suggestion",
    "temporary_folder",
]


def format_title(file_format: str) -> str:
    return FORMATS[file_format].title


def graph_schema() -> dict[str, Any]:
    """The JSON Schema of graph JSON."""
    from engine.formats.graph_json import schema

    return schema()


def kernel_libraries(file_format: str) -> Mapping[str, str]:
    """The values of `Options.kernels` for a format, each with its title, the default first."""
    return runtime_class(file_format).libraries


def known_releases(file_format: str, kernels: str | None) -> Mapping[str, str]:
    """The values of `Options.release` for a kernel library, each with its title, the newest first."""
    return runtime_class(file_format).releases(kernels)


def temporary_folder() -> AbstractContextManager[Path]:
    """It is removed at the end. A full disk is an `InputError`."""
    from engine.base import processes

    return processes.temporary_folder()
