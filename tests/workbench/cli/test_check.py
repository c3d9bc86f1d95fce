"""`check` names the options that a plan was made with, and exports the plan that it has checked."""

import re
from pathlib import Path

import pytest

import engine

pytestmark = pytest.mark.usefixtures("among_samples")

CAMERA = "camera_int8.tflite"
DECODER = "decoder.onnx --dim sequence_length=1 --dim past_sequence_length=7 --dim total_sequence_length=8"


def hint(text):
    found = re.search(r"With (--.*?), this plan passes", " ".join(text.split()))
    return found and found[1]


@pytest.mark.parametrize("export", ["--csv", "--nodes-csv"])
@pytest.mark.parametrize(
    ("model", "flags", "named"),
    [
        (CAMERA, "--align 4", "--align"),
        (CAMERA, "--pin stem=slow", "--pin stem=slow"),
        (CAMERA, "--external inputs", "--external inputs"),
        (CAMERA, "--external stem", "--external stem"),
        (CAMERA, "--pool sram=50000 --pool psram", "--pool"),
        (CAMERA, "--align 4 --external outputs --pin stem=slow", "--external outputs"),
        (CAMERA, "--runtime compiled --kernels dsp --input-by-rows", "--input-by-rows"),
        (DECODER, "--align 4 --external inputs", "--external inputs"),
    ],
)
def test_a_plan_that_needs_options_is_told_which(memplan, model, flags, named, export):
    memplan(f"plan {model} {flags} {export} plan.csv")
    missing = hint(memplan(f"check {model} plan.csv", 1))
    assert named in missing
    memplan(f"check {model} plan.csv {missing}")


def test_a_list_is_told_of_its_pin(memplan):
    Path("list.csv").write_text("id,lower,upper,size\na,0,2,8\nb,1,3,8\n")
    memplan("plan list.csv --pin b=slow --csv plan.csv")
    assert hint(memplan("check list.csv plan.csv", 1)) == "--pin b=slow"


@pytest.mark.parametrize("rows", ["a,0\nb,4", "a,0\nb,4\nc,0"])
def test_no_option_excuses_an_overlap(memplan, rows):
    Path("list.csv").write_text("id,lower,upper,size\na,0,2,8\nb,1,3,8\nc,3,4,8\n")
    Path("plan.csv").write_text(f"id,offset\n{rows}\n")
    assert hint(memplan("check list.csv plan.csv --header plan.h", 1)) is None
    assert not Path("plan.h").exists()


def test_a_checked_plan_is_exported_and_embedded_as_it_is(memplan):
    memplan(f"plan {CAMERA} --strategy greedy --csv plan.csv --nodes-csv nodes.csv")
    memplan(f"embed {CAMERA} plan.csv -o out.tflite --force")
    memplan("check out.tflite --nodes-csv again.csv")
    main = [
        [line for line in Path(name).read_text().splitlines() if ",main," in line]
        for name in ("nodes.csv", "again.csv")
    ]
    assert main[0] == main[1] != []
    assert "never overwritten" in memplan(f"check {CAMERA} plan.csv --csv plan.csv", 2)


def test_the_headers_arena_is_the_whole_arena(memplan):
    printed = memplan(f"plan {CAMERA} --kernels esp32s3 --header plan.h --json")
    arena = re.search(r"_ARENA_SIZE (\d+)u", Path("plan.h").read_text())[1]
    assert int(arena) == printed["ram"]["total"] > printed["peak"]


def test_a_model_from_vela_gets_a_header_only_for_its_own_plan(memplan, public_data):
    vela = public_data / "tflite" / "person_detect_vela.tflite"
    assert "only with the plan that its compiler stored" in memplan(f"plan {vela} --header plan.h", 2)
    assert not Path("plan.h").exists()
    memplan(f"check {vela} --header plan.h")
    assert f"_ARENA_SIZE {engine.verify(engine.load(vela)).ram.total}u" in Path("plan.h").read_text()
