"""Rules for the source as a whole. The layers are held by import-linter."""

import ast
import re
import subprocess
import sys
from pathlib import Path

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


def test_importing_the_package_loads_no_library():
    script = "import sys, memplan; print(*{'numpy', 'msgspec', 'pandas', 'onnx', 'dash'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
