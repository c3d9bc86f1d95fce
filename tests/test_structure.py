"""Rules for the source as a whole. The layers are held by import-linter."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import grimp
import networkx as nx

from engine import facade

ROOT = Path(__file__).parents[1]


def trees(*packages):
    paths = (path for package in packages for path in (ROOT / package).rglob("*.py"))
    return {path.relative_to(ROOT).as_posix(): ast.parse(path.read_text()) for path in paths}


def texts(tree):
    return [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def test_the_engine_names_no_flag():
    flags = {
        text for tree in trees("workbench").values() for text in texts(tree) if re.fullmatch("--[a-z][a-z-]+", text)
    }
    named = re.compile(rf"(?<![\w-])({'|'.join(flags)})(?![\w=-])")
    # The options in an embedded ONNX plan are stored as flags, which earlier releases read.
    found = {
        (path, text)
        for path, tree in trees("engine").items()
        for text in texts(tree)
        if named.search(text) and path != "engine/deploy/onnx/embedding.py"
    }
    assert "--dim" in flags and found == set()


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions and for type checking count too."""
    graph = grimp.build_graph("engine", "workbench", cache_dir=None)
    imports = nx.DiGraph(
        (name, other) for name in graph.modules for other in graph.find_modules_directly_imported_by(name)
    )
    assert len(imports) > 400
    assert [sorted(circle) for circle in nx.strongly_connected_components(imports) if len(circle) > 1] == []


def test_every_name_of_the_facade_loads_and_is_used():
    used = {
        alias.name
        for tree in trees("workbench").values()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module == "engine.facade"
        for alias in node.names
    }
    assert {name for name in facade.__all__ if hasattr(facade, name)} == used


def test_importing_the_package_loads_no_library():
    script = "import sys, memplan; print(*{'numpy', 'msgspec', 'pandas', 'onnx', 'dash'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
