"""Modules whose names are loaded when they are first used."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any


def lazy_names(module: str, path: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a module that imports its names under `if TYPE_CHECKING:`."""

    def load(name: str) -> Any:
        if name == "__all__":
            return sorted(_homes(path))
        if name not in _homes(path):
            raise AttributeError(f"{module} has no attribute {name!r}")
        home, own_name = _homes(path)[name]
        return getattr(import_module(home), own_name)

    return load, lambda: load("__all__")


@cache
def _homes(path: str) -> dict[str, tuple[str, str]]:
    """The imports are read from the source, so that a name is declared once, for type checkers and for Python."""
    import ast
    from pathlib import Path

    block = next(each for each in ast.parse(Path(path).read_bytes()).body if isinstance(each, ast.If))
    imports = (each for each in block.body if isinstance(each, ast.ImportFrom))
    return {alias.asname or alias.name: (str(each.module), alias.name) for each in imports for alias in each.names}
