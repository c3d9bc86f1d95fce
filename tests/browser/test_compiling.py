"""From "does not fit" to compiled code that gives the interpreter's outputs."""

import re
import shlex
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from workbench.cli import main

BUDGET = 32 * 1024
MAIN = """
#include <stdio.h>
#include "vww_96_int8_example.c"
int main(void) {
  static int8_t image[VWW_96_INT8_INPUT0_BYTES], scores[VWW_96_INT8_OUTPUT0_BYTES];
  while (fread(image, sizeof image, 1, stdin)) {
    vww_96_int8_predict(image, scores);
    fwrite(scores, sizeof scores, 1, stdout);
  }
  fprintf(stderr, "%u", (unsigned)sizeof arena);
}
"""


def pictures():
    """Noise alone would always score alike, so each has broad patches too."""
    chance = np.random.default_rng(1)
    patches = chance.integers(-110, 110, (8, 6, 6, 3)).repeat(16, axis=1).repeat(16, axis=2)
    return (patches + chance.integers(-15, 15, patches.shape)).astype(np.int8)


def interpreted(path):
    runtime = pytest.importorskip("tflite_micro").runtime
    interpreter = runtime.Interpreter.from_file(str(path), arena_size=2**20)
    for picture in pictures():
        interpreter.set_input(picture[None], 0)
        interpreter.invoke()
        yield interpreter.get_output(0).tobytes()


def built_and_run(tab, folder):
    """The outputs of the download, and the size of its arena."""
    folder.mkdir()
    with zipfile.ZipFile(tab.save(tab.button("Download .c and .h"), folder)) as archive:
        archive.extractall(folder)
    (folder / "main.c").write_text(MAIN)
    subprocess.run(["gcc", "-O1", "-Wall", "-Werror", "main.c", "vww_96_int8.c", "-o", "main"], cwd=folder, check=True)
    done = subprocess.run([folder / "main"], input=pictures().tobytes(), capture_output=True, check=True)
    return done.stdout, int(done.stderr)


def test_a_model_that_misses_32_kib_is_compiled_and_gives_the_interpreters_outputs(
    tab, public_data, tmp_path, monkeypatch
):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    original = public_data / "tflite" / "vww_96_int8.tflite"
    expected = list(interpreted(original))
    assert len(set(expected)) > 2
    tab.change(page="fit")
    tab.upload(original)
    tab.type_budget("32KiB")
    expect(tab.page.locator("#fit-answer h2")).to_contain_text("It does not fit")
    tab.button("Run it compiled").click()
    expect(tab.page.locator("#fit-answer h2")).to_contain_text("Compiled: It fits")
    outputs, arena = built_and_run(tab, tmp_path / "whole")
    assert outputs == b"".join(expected)
    assert arena == tab.figure("Peak") <= BUDGET
    expect(tab.page.locator("#verification")).to_contain_text(re.compile("Verified.*bit for bit"))

    monkeypatch.chdir(tmp_path)
    shutil.copy(original, tmp_path)
    assert main([*shlex.split(tab.text("#notice-commands code"))[1:], "--no-verify"]) == 0
    assert (tmp_path / "vww_96_int8.c").read_text() == (tmp_path / "whole" / "vww_96_int8.c").read_text()

    tab.page.locator("#code").get_by_role("switch").click()
    expect(tab.page.locator("#code pre")).to_contain_text("read_row")
    outputs, by_rows = built_and_run(tab, tmp_path / "rows")
    assert outputs == b"".join(expected)
    assert by_rows < arena

    tab.choose("Core", "helium")
    tab.button("as it is", "#way").click()
    expect(tab.page.get_by_label("Kernels", exact=True)).to_have_value("cmsis-nn-mve")
    tab.button("compiled", "#way").click()
    expect(tab.page.locator("#code").get_by_role("switch")).to_have_attribute("aria-checked", "true")
