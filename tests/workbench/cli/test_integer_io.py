import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.formats.tflite.float_ends import dense


@pytest.fixture(autouse=True)
def _model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.tflite").write_bytes(dense())


@pytest.mark.parametrize("command", ["plan", "embed -o e.tflite", "shrink -o s.tflite", "compile -o c.c --no-verify"])
def test_every_command_says_how_to_scale(memplan, command):
    ends = memplan(f"{command} m.tflite --integer-io --json")["integer_io"]
    text = memplan(f"{command} m.tflite --integer-io")
    assert f"write q = round(x / {ends['inputs'][0]['scale']:.9g})" in text
    assert f"int8, no longer float32: read x = {ends['outputs'][0]['scale']:.9g} * (q" in text
    assert "with --integer-io, they take 403 B" in memplan(f"{command} m.tflite")


@pytest.mark.parametrize(("command", "prefix"), [("plan --header m.h", "MEMPLAN_M"), ("embed -o m.cc", "MEMPLAN_M")])
def test_a_header_has_the_exact_scales(memplan, command, prefix):
    end = memplan(f"{command} m.tflite --integer-io --json")["integer_io"]["outputs"][0]
    name = f"{prefix}_OUTPUT0"
    main = f'int main(void) {{ printf("%a %d %d", {name}_SCALE, {name}_ZERO_POINT, (int)sizeof({name}_TYPE)); }}'
    Path("main.c").write_text(f'#include <stdint.h>\n#include <stdio.h>\n#include "m.h"\n{main}\n')
    subprocess.run(["gcc", "-DMEMPLAN_ANY_BUILD", "main.c", "-o", "main"], check=True)
    scale, zero_point, size = subprocess.check_output(["./main"], text=True).split()
    assert (float.fromhex(scale), int(zero_point), size) == (np.float32(end["scale"]), end["zero_point"], "1")


@pytest.mark.parametrize("command", ["plan", "shrink -o s.tflite", "compile -o c.c --no-verify"])
def test_a_missed_budget_points_to_it_with_a_figure_that_holds(memplan, command):
    total = memplan(f"{command} m.tflite --integer-io --json")["ram"]["total"]
    text = memplan(f"{command} m.tflite --ram {total}", 1)
    assert any(f"{total:,} B" in part and "and fits" in part and "--integer-io" in part for part in text.split("\n\n"))
    data = memplan(f"{command} m.tflite --ram {total} --json", 1)
    assert total in [each["ram"] for each in data.get("advice") or [data["with_integer_io"]]]
    assert memplan(f"{command} m.tflite --ram {total} --integer-io --json")["fits"]


def test_the_advice_to_compile_carries_the_option(memplan):
    least = memplan("plan m.tflite --runtime compiled --integer-io --json")["ram"]["total"]
    for command in ("plan", "plan --integer-io", "shrink -o s.tflite", "shrink -o s.tflite --integer-io"):
        last = memplan(f"{command} m.tflite --ram {least} --json", 1)["compiling"][-1]
        assert (last["ram"], last["integer_io"], last["fits"]) == (least, True, True)
    assert "memplan compile m.tflite -o OUT.c --integer-io" in memplan(f"plan m.tflite --ram {least}", 1)


def test_its_plan_is_checked_with_the_same_option(memplan):
    memplan("plan m.tflite --integer-io --csv plan.csv")
    assert memplan("check m.tflite plan.csv --integer-io --run --json")["run"]["passed"]


def test_a_c_array_that_lies_in_ram(memplan):
    Path("m.cc").write_text(f"unsigned char model[] = {{{', '.join(map(str, dense()))}}};")
    plain, made = (memplan(f"plan m.cc {flag} --json")["ram"] for flag in ("", "--integer-io"))
    assert made["as_given"] == plain["as_given"] and made["total"] < plain["total"]
    result = memplan("shrink m.cc --integer-io -o small.cc --json")
    assert result["verified"] and result["before"] == plain["as_given"]
    assert memplan("check small.cc --json")["ram"]["total"] == result["after"]
