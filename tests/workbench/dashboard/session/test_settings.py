"""Each setting has a subject, and a control only where it applies. tests/browser/test_settings.py changes subjects."""

import json

import pytest

import engine
from engine.formats.tflite.editor import write_file
from tests.formats.tflite.float_ends import classifier
from tests.runtimes.tflm.examples import MODELS, one
from tests.workbench.dashboard.frames import Shown, parts, text_of, uploaded
from tests.workbench.examples import write_list, write_onnx
from workbench.dashboard.session.opening import opening
from workbench.dashboard.session.query import VIEW_KEYS
from workbench.dashboard.session.request import OPTION_KEYS, PLAN_FILE
from workbench.dashboard.session.settings import SUBJECTS

MODEL = write_file(MODELS["3x3"])


def test_the_table_names_only_keys_that_exist():
    assert {key.partition("=")[0] for key in SUBJECTS} <= {*OPTION_KEYS, *VIEW_KEYS, PLAN_FILE}


def test_a_vela_model_opens_on_its_stored_plan_whatever_strategy_comes_along(state, public_data):
    query = {"file": state.files.offer(public_data / "tflite" / "person_detect_vela.tflite"), "page": "safe"}
    for more in ({}, {"strategy": "max"}, {"strategy": "bets"}, {"align": "x"}):
        assert Shown(state, query | more).plan.is_stored
    chosen = Shown(state, query | {"strategy": "max", "other_plan": "on"})
    assert (chosen.plan.strategy, "for comparison alone" in chosen.text("status")) == ("max", True)
    assert "C header" not in chosen.text("exports")


def test_a_control_stands_only_where_it_applies(state, tmp_path):
    def offered(file, **more):
        shown = Shown(state, {"file": file, "page": "safe", **more})
        assert not shown.messages
        return shown.controls.keys() & {"kernels", "release", "measure", "integer_io", "measured_ram"}

    onnx, for_the_last = state.files.offer(write_onnx(tmp_path / "net.onnx")), {"kernels": "esp32", "release": "1.4.0"}
    assert offered("camera_int8.tflite", **for_the_last) == {"kernels", "release", "measured_ram"}
    assert "integer_io" in offered(uploaded(state, "floats.tflite", classifier()))
    assert offered("camera_int8.tflite", runtime="compiled") == {"kernels"}
    assert offered(onnx, **for_the_last) == {"measure"}
    assert offered("tiny.json", **for_the_last) == offered("above_the_bound.csv") == set()


def manifest(arena, model="./wake.tflite"):
    return json.dumps({"type": "micro", "model": model, "version": 2, "micro": {"tensor_arena_size": arena}}).encode()


@pytest.mark.parametrize("named", ["./wake.tflite", "https://example.invalid/models/wake.tflite?raw=1", "old.tflite"])
def test_a_manifest_opens_with_its_model_and_gives_the_command_lines_verdict(state, tmp_path, named):
    (tmp_path / "wake.tflite").write_bytes(MODEL)
    ram = engine.plan(engine.load(MODEL), engine.Options(kernels="esp32s3")).ram
    for arena in (ram.as_given - 1, 2**20):
        (tmp_path / "wake.json").write_bytes(manifest(arena))
        expected = engine.plan(engine.load(tmp_path / "wake.json"))
        tokens = [uploaded(state, "wake.tflite", MODEL), uploaded(state, "wake.json", manifest(arena, named))]
        changes, note = opening(state, tokens, {"ram": "1GiB", "kernels": "cmsis-nn"})
        assert (changes, note) == ({"file": tokens[1], "model_file": tokens[0], "ram": None, "kernels": None}, "")
        for query in (
            {"file": tokens[1], "model_file": tokens[0]},
            {"file": state.files.offer(tmp_path / "wake.json")},
        ):
            shown = Shown(state, query)
            assert (shown.plan.judgement, shown.plan.options) == (expected.judgement, expected.options)
            assert shown.controls["ram"].value == str(arena)


def test_a_release_does_not_outlast_the_library_that_a_manifest_chose(state):
    wake = {"file": uploaded(state, "wake.json", manifest(4096)), "model_file": uploaded(state, "wake.tflite", MODEL)}
    queries = [wake, {"file": wake["model_file"]}]
    for own, other in (queries, queries[::-1]):
        plan = Shown(state, own).plan
        release = {"release": next(iter(plan.runtime.releases(plan.options.kernels)))}
        assert Shown(state, own | release).plan.options.release == release["release"]
        shown = Shown(state, other | release)
        assert (shown.plan.options.release, shown.messages) == (None, {})


def test_a_manifest_alone_asks_for_its_model(state):
    query = {"file": uploaded(state, "wake.json", manifest(4096))}
    shown = Shown(state, query)
    assert (shown.drawn["refusal"], "wake.tflite" in shown.text("sizes")) == (None, True)
    wrong = Shown(state, query | {"model_file": uploaded(state, "wake.tflite", b"<!DOCTYPE html>")})
    assert "not a TensorFlow Lite model" in wrong.drawn["refusal"]
    lacking = Shown(state, query | {"model_file": uploaded(state, "wake.tflite", write_file(one("TANH")))})
    assert "does not register TANH" in lacking.plan.judgement.reason


def test_of_several_files_the_model_is_opened_and_the_rest_is_named(state):
    tokens = [uploaded(state, name, name.encode()) for name in ("notes.md", "plan.csv", "net.onnx")]
    assert opening(state, tokens, {}) == (
        {"file": tokens[2]},
        "One model is opened at a time. Not used: notes.md, plan.csv.",
    )


def strategies(shown):
    """Those in the row with the pressed one, and those in the menu."""
    buttons = [part for part in parts(shown.part("strategies")) if hasattr(part, "data-set")]
    pressed = [text_of(each) for each in buttons if getattr(each, "aria-pressed", "") == "true"]
    return pressed, [text_of(each.children[0]) for each in buttons if not each.className]


def test_the_users_own_strategies_and_plans_wait_in_a_menu(state):
    own = engine.buffers_csv(Shown(state, {"file": "tiny.json"}).plan).encode()
    first, second = uploaded(state, "mine.csv", own), uploaded(state, "mine.csv", own + b"\n")
    query = {"file": "tiny.json", "plans": f"{first},{second}", "priorities": "size\nsize *"}
    assert strategies(Shown(state, {"file": "tiny.json"})) == (["best"], [])
    assert strategies(Shown(state, query | {"strategy": "size * life"})) == (
        ["size * life"],
        ["size", "mine.csv", "mine.csv (2)"],
    )
    assert strategies(Shown(state, query | {"strategy": "given", "given": second})) == (
        ["mine.csv (2)"],
        ["size", "mine.csv"],
    )


def test_a_lists_own_offsets_are_its_stored_plan_and_bind_no_strategy(state, tmp_path):
    rows = [("a", 0, 1, 64, 0), ("b", 1, 2, 64, 64)]
    query = {"file": state.files.offer(write_list(tmp_path / "solved.csv", rows, "id,lower,upper,size,offset"))}
    free = Shown(state, query)
    assert (free.plan.peak, "stored" in free.text("strategies")) == (64, True)
    assert Shown(state, query | {"strategy": "stored"}).plan.peak == 128
