"""Modules whose names are loaded when they are first used."""

import ast
from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(module: str, path: str) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """`__all__`, `__getattr__` and `__dir__` for a module that imports its names under `if TYPE_CHECKING:`.

    Those imports are read from its source, so that a name is declared once, for type checkers and for Python.
    """
    with open(path, "rb") as source:  # noqa: PTH123 (pathlib takes longer to load than all of this)
        block = next(each for each in ast.parse(source.read()).body if isinstance(each, ast.If))
    imports = (each for each in block.body if isinstance(each, ast.ImportFrom))
    homes = {alias.asname or alias.name: (str(each.module), alias.name) for each in imports for alias in each.names}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"{module} has no attribute {name!r}")
        home, own_name = homes[name]
        return getattr(import_module(home), own_name)

    names = sorted(homes)
    return names, load, lambda: names
