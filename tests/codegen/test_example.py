"""The lines that call compiled code build beside it. A test in the browser also runs them."""

import shutil
import subprocess

import pytest

import engine
from engine.codegen.compiler import calling_lines
from engine.codegen.subject import usable_name


@pytest.mark.parametrize(
    ("name", "by_rows", "has_state"), [("kws_ref_model", True, False), ("keyword_scrambled", False, True)]
)
def test_they_build_without_a_warning(public_data, tmp_path, name, by_rows, has_state):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    model = engine.load(public_data / "tflite" / f"{name}.tflite")
    code = engine.compile(model, engine.Options(input_by_rows=by_rows), "net", verify=False)
    lines = calling_lines(code.plan, "net")
    assert ("read_row" in lines, "net_reset(state)" in lines) == (by_rows, has_state)
    (tmp_path / "net.h").write_text(code.header)
    for compiler, language in (("gcc", "c"), ("g++", "c++")):
        command = [compiler, "-x", language, "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-I.", "-"]
        subprocess.run(command, input=lines, text=True, cwd=tmp_path, check=True)


def test_any_file_gives_a_name_that_can_be_included():
    assert [usable_name(stem) for stem in ("My-Net", "string")] == ["my_net", "string_model"]
    assert usable_name('a"b??/').isidentifier()
