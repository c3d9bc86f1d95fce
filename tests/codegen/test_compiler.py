"""`memplan.compile`, and what the rest of memplan makes of a plan for compiled code."""

import re
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest

import engine
from engine import InputError, Options
from engine.formats.tflite.editor import new_operator, write_file
from engine.runtimes.compiled.layers.table import BUILDERS
from tests.codegen.drafts import RandomDraft
from tests.codegen.running import assert_exact, plan_of

MANUAL = Path(__file__).parents[2] / "docs/compiling.md"
COMPILED = Options(runtime="compiled")


@pytest.fixture(scope="module")
def camera():
    return engine.load(files("memplan_samples") / "camera_int8.tflite")


@pytest.fixture(scope="module")
def code(camera):
    return engine.compile(camera, name="camera")


def macros(header):
    return dict(re.findall(r"^#define (\w+) (\S+)", header, re.MULTILINE))


def test_the_header_states_the_plan(code, camera):
    stated = macros(code.header)
    assert int(stated["CAMERA_ARENA_BYTES"]) + int(stated["CAMERA_STATE_BYTES"]) == code.plan.ram.total
    assert code.plan.ram.total == engine.plan(camera, COMPILED).ram.total
    assert code.plan.ram.exact and code.verified
    assert code.plan.ram.as_given == engine.plan(camera).ram.as_given > 2 * code.plan.ram.total


def test_the_same_model_gives_the_same_code(code, camera):
    again = engine.compile(engine.load(camera.source.content, name="camera_int8.tflite"), name="camera", verify=False)
    assert (again.source, again.header, again.verified) == (code.source, code.header, False)


def test_the_manuals_example_builds(code, tmp_path):
    (example,) = re.findall(r"```c\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    main = "int main(void) { static CAMERA_INPUT0_TYPE image[CAMERA_INPUT0_BYTES]; return first_score(image) > 127; }"
    for name, text in (("camera.c", code.source), ("camera.h", code.header), ("main.c", example + main)):
        (tmp_path / name).write_text(text)
    subprocess.run(["gcc", "-Wall", "-Wextra", "-Werror", "main.c", "camera.c"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)


def test_the_manual_names_every_operator_that_compiles():
    assert set(filter(str.isupper, BUILDERS)) <= set(re.findall(r"[A-Z][A-Z0-9_]+", MANUAL.read_text()))


def test_a_missed_budget_gives_no_code(camera):
    with pytest.raises(InputError, match=r"nothing is written\. It does not fit") as caught:
        engine.compile(camera, Options(ram=1000))
    assert caught.value.remedy is None


def test_every_obstacle_is_named_at_once():
    d = RandomDraft()
    x = d.new_input((1, 8), "float32")
    for op in ("CUMSUM", "TOPK_V2", "CUMSUM"):
        x = d.result_like(op, [x], (1, 8))
    d.operators.append(new_operator("ADD", [x, x], [d.tensor((1, 8), "float32")])._replace(op="Mine", is_custom=True))
    with pytest.raises(InputError, match=r"CUMSUM_0, CUMSUM_2, TOPK_V2_1: there is no kernel.* Mine_3: it is a custom"):
        engine.compile(engine.load(write_file(d.file())))


def test_a_model_that_only_reshapes_has_no_layer():
    d = RandomDraft()
    d.result_like("RESHAPE", [d.new_input((2, 6), "int8"), d.ints([3, 4])], (3, 4))
    assert assert_exact(d.file()).ram.total == 16
    assert macros(engine.compile(plan_of(d.file()).model).header)["MODEL_OUTPUT0_NAME"] == '"t2"'


@pytest.mark.parametrize(("name", "prefix"), [("Wake-word v2", "wake_word_v2"), ("2nd", "model_2nd"), ("int", "int")])
def test_names_follow_the_file(camera, name, prefix):
    made = engine.compile(camera, name=name, verify=False)
    assert f"void {prefix}_run(" in made.header and f'#include "{name}.h"' in made.source
    assert f"{prefix.upper()}_ARENA_BYTES" in macros(made.header)


@pytest.mark.parametrize("name", ["", 'a"b', "a/b", "a\nb", "what??", "string"])
def test_a_name_that_c_cannot_include_is_refused(camera, name):
    with pytest.raises(InputError, match="header"):
        engine.compile(camera, name=name)


@pytest.mark.parametrize(
    "options",
    [
        {"runtime": "tflm"},
        {"kernels": "cmsis-nn"},
        {"release": "2026-01"},
        {"pools": ["fast"]},
        {"external": ["inputs"]},
        {"align": 4},
        {"align": 24},
    ],
    ids=str,
)
def test_an_option_that_does_not_apply_is_refused(camera, options):
    with pytest.raises(InputError) as caught:
        engine.compile(camera, Options(**options))
    assert caught.value.option in options


def test_only_a_tflite_model_compiles():
    with pytest.raises(InputError, match="takes only TensorFlow Lite"):
        engine.compile(engine.load(files("memplan_samples") / "above_the_bound.csv"))


def test_a_plan_in_the_file_or_an_array_in_ram_changes_nothing(code, camera):
    embedded = engine.embed(engine.plan(camera)).content
    array = f"unsigned char model[] = {{{','.join(map(str, embedded))}}};".encode()
    assert engine.plan(engine.load(array, name="model.cc"), COMPILED).ram.parts == code.plan.ram.parts


@pytest.mark.parametrize("export", [engine.buffers_csv, engine.nodes_csv])
def test_its_csvs_pass_the_check_and_a_moved_ring_does_not(code, camera, export, tmp_path):
    text, path = export(code.plan), tmp_path / "plan.csv"
    path.write_text(text)
    checked = engine.verify(camera, path, COMPILED)
    assert (checked.faults, checked.peak) == ((), code.plan.peak)
    table = engine.buffer_table(code.plan)
    ring = table[table.kind == "ring"].iloc[0]
    path.write_text(text.replace(f",{ring.offset},", f",{ring.offset - 16},"))
    assert {fault.rule for fault in engine.verify(camera, path, COMPILED).faults} == {"overlap"}


@pytest.mark.parametrize(
    ("name", "by_rows", "most"),
    [
        ("kws_ref_model", False, 9_500),
        ("pretrainedResnet_quant", False, 21_000),
        ("person_detect", False, 17_000),
        ("vww_96_int8", False, 30_500),
        ("vww_96_int8", True, 17_000),
        ("mobilenet_v2_quantized", False, 305_000),
        *((name, False, None) for name in ("ad01_int8", "hello_world_int8", "hey_jarvis", "keyword_scrambled")),
        *((name, False, None) for name in ("micro_speech_quantized", "okay_nabu", "trained_lstm_int8")),
    ],
)
def test_public_models_are_exact_in_less_ram(public_data, name, by_rows, most):
    made = engine.compile(engine.load(public_data / f"tflite/{name}.tflite"), Options(input_by_rows=by_rows))
    assert made.verified and "bit for bit" in made.verification
    assert made.plan.ram.total <= (most or made.plan.ram.as_given - 1)


def test_an_input_that_is_listed_twice_cannot_come_by_rows():
    d = RandomDraft()
    d.conv(d.new_input((1, 8, 8, 1), "int8"), 2)
    d.inputs *= 2
    with pytest.raises(InputError, match="does not list again"):
        plan_of(d.file(), input_by_rows=True)
