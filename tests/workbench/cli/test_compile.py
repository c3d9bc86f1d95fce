import re
import signal
from pathlib import Path

import pytest

from engine.codegen import compiler
from workbench.cli import main

pytestmark = pytest.mark.usefixtures("among_samples")
COMPILE = "compile camera_int8.tflite --no-verify"


def written():
    return sorted(path.name for path in Path().iterdir() if path.suffix in (".c", ".cc", ".h") or path.name[0] == ".")


def test_it_writes_two_files_and_gives_a_plans_object(memplan):
    result = memplan("compile camera_int8.tflite -o wake.c --json")
    assert written() == result["written"] == ["wake.c", "wake.h"]
    assert result["verified"] and result["ram"] == memplan("plan camera_int8.tflite --runtime compiled --json")["ram"]
    assert f"#define WAKE_ARENA_BYTES {result['ram']['total']} " in Path("wake.h").read_text()


def test_it_reports_flash_and_instructions(memplan):
    result, text = memplan(f"{COMPILE} -o wake.c --kernels helium --json"), memplan(f"{COMPILE} -o wake.c")
    flash = result["flash"]
    assert flash["constants"] + flash["code"] == flash["total"] < flash["limit"]
    assert flash["limit"] == Path("camera_int8.tflite").stat().st_size + 65536
    assert (result["core"], result["dropped"]["channels"]) == ("cortex-m55", 0)
    portable = re.search(r"instructions about ([\d,]+) in a run on cortex-m4", text)
    assert int(portable[1].replace(",", "")) > 3 * result["instructions"] > 0
    assert "of constants" in text and "64 KiB more" not in text


def test_it_says_so_when_it_cannot_compare(memplan, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    assert "NOT VERIFIED The code was NOT compared" in memplan("compile camera_int8.tflite -o wake.c")


def test_a_missed_budget_writes_nothing_and_names_the_way_out(memplan):
    least = memplan(f"{COMPILE} -o wake.c --kernel-scratch 0 --json")["ram"]["total"]
    before = Path("wake.c").read_bytes()
    text = memplan(f"{COMPILE} -o wake.c --ram {least - 1}", 1)
    assert "Nothing was written." in text and "--input-by-rows" in text
    assert Path("wake.c").read_bytes() == before
    assert memplan(f"{COMPILE} -o wake.c --ram {least - 1} --input-by-rows --json")["fits"]


def test_it_replaces_only_a_header_of_its_own_output(memplan):
    memplan(f"{COMPILE} -o wake.c")
    memplan(f"{COMPILE} -o wake.c --input-by-rows")
    Path("wake.h").write_text("#define MINE 1\n" + Path("wake.h").read_text())
    assert "edited after memplan wrote it" in memplan(f"{COMPILE} -o wake.c", 2)
    memplan("embed camera_int8.tflite -o model.cc")
    assert "belongs to model.cc" in memplan(f"{COMPILE} -o model.c", 2)
    memplan(f"{COMPILE} -o other.c")
    assert "belongs to other.c" in memplan("embed camera_int8.tflite -o other.cc", 2)


def test_an_output_that_is_no_c_file_is_refused(memplan):
    assert "must end in one of .c" in memplan(f"{COMPILE} -o wake.h", 2)
    assert "no such folder" in memplan(f"{COMPILE} -o nowhere/wake.c", 2)
    assert written() == []


def test_a_plan_that_does_not_fit_says_what_compiling_needs(memplan):
    least = memplan("plan camera_int8.tflite --runtime compiled --json")["ram"]["total"]
    assert f"compiling needs {least:,} B of RAM, and fits" in memplan(f"plan camera_int8.tflite --ram {least}", 1)
    whole, by_rows = memplan(f"plan camera_int8.tflite --ram {least - 1} --json", 1)["compiling"]
    assert whole["fits"] and whole["ram"] < least and whole["kernel_scratch"] is not None
    assert (by_rows["input_by_rows"], by_rows["fits"], by_rows["kernel_scratch"]) == (True, True, None)
    lean = memplan(f"plan camera_int8.tflite --runtime compiled --kernel-scratch {whole['kernel_scratch']} --json")
    assert lean["ram"]["total"] == whole["ram"]
    assert "compiling" not in memplan("plan camera_int8.tflite --ram 1MiB")
    assert memplan("plan camera_int8.tflite --advise --json")["compiling"][0]["ram"] == least


@pytest.mark.parametrize("during", ["make_plan", "compare"])
def test_ctrl_c_leaves_the_earlier_files(memplan, monkeypatch, during):
    memplan(f"{COMPILE} -o wake.c --input-by-rows")
    before, work = Path("wake.c").read_bytes(), getattr(compiler, during)

    def interrupted(*arguments, **keywords):
        signal.raise_signal(signal.SIGINT)
        return work(*arguments, **keywords)

    monkeypatch.setattr(compiler, during, interrupted)
    assert main(["compile", "camera_int8.tflite", "-o", "wake.c"]) == 130
    assert Path("wake.c").read_bytes() == before


def test_a_shrunk_model_that_is_still_too_large_and_several_models_point_to_compiling(memplan):
    text = memplan("shrink camera_int8.tflite -o small.tflite --ram 20KiB --effort 0.1", 1)
    assert "of RAM, and fits" in text and "memplan compile camera_int8.tflite -o OUT.c" in text
    assert "--runtime compiled" in memplan("plan camera_int8.tflite camera_int8.tflite --ram 20KiB", 1)
