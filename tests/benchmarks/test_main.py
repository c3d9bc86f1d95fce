"""The benchmarks start, and write into the manual only what they have measured in full."""

import re
import subprocess
import sys

import pytest

from benchmarks import onnx_memory
from benchmarks.__main__ import find_parts, run
from benchmarks.harness import DOCS, Detail, MissingInputError

PAGE = "before\n<!-- {0} -->\nrecorded\n<!-- /{0} -->\nafter\n"


def page_after(name, part, folder):
    (folder / "page.md").write_text(PAGE.format(name))
    is_complete = run(name, part, folder, folder)
    return is_complete, (folder / "page.md").read_text()


def test_every_benchmark_imports_without_the_optional_peers():
    hide = "import runpy, sys; sys.modules.update(omnimalloc=None, matplotlib=None)"
    command = [sys.executable, "-c", f"{hide}; runpy.run_module('benchmarks', run_name='__main__')", "--help"]
    done = subprocess.run(command, cwd=DOCS.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_manual_names_every_part_and_has_tables_of_no_others():
    text = "".join(page.read_text() for page in [DOCS / "benchmarks.md", *DOCS.glob("benchmarks/*.md")])
    parts = set(find_parts())
    assert set(re.findall(r"<!-- /?([\w-]+) -->", text)) - parts == set()
    assert {part for part in parts if f"`{part}`" not in text} == set()


def test_details_are_printed_and_not_written(tmp_path, capsys):
    rows = [Detail({"Model": "a", "Bytes": "1", "Note": "x"}), {"Model": "All", "Bytes": "3"}]
    table = "| Model | Bytes |\n| --- | ---: |\n| All | 3 |"
    assert page_after("sum", lambda _: rows, tmp_path) == (True, PAGE.format("sum").replace("recorded", table))
    assert "| a | 1 | x |" in capsys.readouterr().out


@pytest.mark.parametrize("error", [MissingInputError("no peer"), ModuleNotFoundError("no peer")])
def test_a_part_that_lacks_something_is_printed_and_not_written(error, tmp_path, capsys):
    def part(_):
        yield {"Model": "a"}
        raise error

    assert page_after("some", part, tmp_path) == (False, PAGE.format("some"))
    printed = capsys.readouterr()
    assert "| a |" in printed.out and "no peer" in printed.err


@pytest.mark.parametrize("folder", ["", "absent"])
@pytest.mark.parametrize("name", ["onnx-memory", "shrinking-minilm"])
def test_minilms_rows_stay_without_its_folder(name, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("MINILM", folder)
    monkeypatch.setattr(onnx_memory, "compared", lambda _: [{"Model": "another"}])  # measuring takes minutes
    assert page_after(name, find_parts()[name], tmp_path) == (False, PAGE.format(name))
