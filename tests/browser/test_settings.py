"""Settings end with their subjects, a bad field locks nothing, and files open together."""

import json

import pytest
from playwright.sync_api import expect

from tests.workbench.examples import write_hard_list, write_onnx
from tests.workbench.networks import network
from workbench.dashboard.session.files import DEFAULT_SAMPLE, samples

CAMERA = samples()[DEFAULT_SAMPLE].path
OF_THE_USER = {"page": "safe", "ram": "1MiB", "seed": "1"}


def test_each_setting_ends_with_its_subject_however_that_changes(tab, tmp_path):
    def kept():
        assert OF_THE_USER.items() <= tab.query.items()
        return tab.query.keys() - {"file", *OF_THE_USER}

    def start():
        tab.change(file=DEFAULT_SAMPLE, runtime=None, **OF_THE_USER)
        tab.change(kernels="esp32", release="1.4.0", measured_ram="200KiB", align="32")

    start()
    tab.choose("Kernels", "cmsis-nn")
    assert kept() == {"kernels", "align"}
    start()
    tab.change(kernels=None)
    assert kept() == {"align"}
    start()
    tab.upload(write_onnx(tmp_path / "net.onnx"))
    assert kept() == {"kernels", "release"}
    expect(tab.page.locator("#options summary")).to_have_text("Options (1)")
    start()
    tab.change(runtime="compiled", input_by_rows="on")
    assert kept() == {"runtime", "input_by_rows", "align"}
    tab.change(kernels="dsp")
    tab.choose("Sample", "tiny.json")
    assert kept() == set()


@pytest.mark.parametrize(("typed", "kept"), [("200KiB", None), ("210KiB", "210KiB")])
def test_a_measurement_ends_with_its_release_unless_it_is_typed_anew(tab, typed, kept):
    tab.change(file=DEFAULT_SAMPLE, kernels="esp32", release="1.4.0", measured_ram="200KiB", align="32")
    tab.page.locator("#options summary").click()
    tab.page.locator("#options [name=release]").select_option("")
    tab.page.get_by_label("Measured on your board").fill(typed)
    tab.button("Apply", "#options").click()
    tab.wait_for_frame()
    assert [tab.query.get(key) for key in ("release", "measured_ram", "align")] == [None, kept, "32"]


def test_a_strategy_does_not_follow_to_a_vela_model_but_can_be_chosen_there(tab, public_data):
    tab.use_strategy("max")
    tab.upload(public_data / "tflite" / "person_detect_vela.tflite")
    expect(tab.page.locator("#headline")).to_contain_text("as stored")
    tab.use_strategy("max")
    expect(tab.page.locator("#status")).to_contain_text("for comparison alone")
    tab.choose("Sample", "tiny.json")
    assert tab.query == {"file": "tiny.json", "strategy": "max"}


def test_a_bad_field_shows_its_message_and_other_models_open(tab, tmp_path):
    tab.page.locator("#options summary").click()
    tab.page.get_by_label("Effort").fill("high")
    tab.button("Apply").click()
    expect(tab.page.locator("#options .mistake")).to_be_visible()
    expect(tab.page.get_by_label("Effort")).to_have_value("high")
    tab.page.keyboard.press("Escape")
    tab.upload(write_onnx(tmp_path / "net.onnx"))
    expect(tab.page.locator("#headline")).to_contain_text("by best")
    tab.button("Take it back").click()
    expect(tab.page.locator(".mistake")).to_have_count(0)


def test_a_reload_goes_on_with_the_search(tab, tmp_path):
    tab.change(page="safe", strategy="skyline", time_limit="600")
    tab.upload(write_hard_list(tmp_path / "hard.csv"))
    seconds = "Number.parseInt(document.querySelector('#status .progress .about')?.textContent)"
    tab.page.wait_for_function(f"() => {seconds} >= 3")
    tab.page.reload()
    tab.wait_for_frame("working")
    assert tab.page.wait_for_function(f"() => {seconds} + 1").json_value() > 3
    tab.button("Cancel and keep the best").click()
    tab.wait_for_frame()


def test_a_manifest_opens_with_its_model_at_once_or_afterwards(tab, tmp_path):
    manifest = tmp_path / "wake.json"
    manifest.write_text(json.dumps({"model": f"./{CAMERA.name}", "micro": {"tensor_arena_size": 30000}}))
    budget = tab.page.get_by_label("Budget", exact=True)
    tab.change(ram="1MiB", kernels="cmsis-nn")
    tab.choose_file([CAMERA, manifest])
    expect(budget).to_have_value("30000")
    expect(tab.page.get_by_label("Kernels")).to_have_value("esp32s3")
    tab.choose("Sample", "tiny.json")
    expect(budget).to_have_value("")
    tab.drop(manifest)
    tab.choose_file(CAMERA, "Choose the model…")
    expect(budget).to_have_value("30000")
    expect(tab.page.locator("#headline")).to_contain_text("Budget 29.30 KiB")


def test_several_plans_are_uploaded_at_once_and_chosen_by_name(tab, tmp_path):
    tab.change(page="safe")
    plans = []
    for name in ("naive", "max"):
        tab.use_strategy(name)
        plans.append(tab.download("Plan by buffer (CSV)", tmp_path).rename(tmp_path / f"{name}.csv"))
    tab.choose_file(plans, "Upload a plan…")
    expect(tab.page.locator("#safe-answer")).to_contain_text("max.csv passes")
    tab.page.locator("#strategies summary").click()
    tab.page.locator("#strategies .popover button", has_text="naive.csv").click()
    expect(tab.page.locator("#safe-answer")).to_contain_text("naive.csv passes")
    expect(tab.page.locator("#strategies .popover")).to_be_hidden()


def test_uploaded_plans_stay_with_their_way_to_run_and_end_with_the_model(tab, tmp_path):
    (tmp_path / "net.tflite").write_bytes(network())
    tab.upload(tmp_path / "net.tflite")
    tab.change(page="safe")
    tab.choose_file(tab.download("Plan by buffer (CSV)", tmp_path).rename(tmp_path / "mine.csv"), "Upload a plan…")
    tab.change(page="compare")
    for way in ("compiled", "shrunk", "as it is"):
        tab.page.locator("#way button", has_text=way).click()
        tab.wait_for_frame()
        assert ("plans" in tab.query) is (way == "as it is")
    expect(tab.page.locator("#strategy-table")).to_contain_text("mine.csv")
    tab.page.locator("#way button", has_text="compiled").click()
    tab.wait_for_frame()
    expect(tab.page.locator("#strategy-table")).not_to_contain_text("mine.csv")
    tab.choose("Sample", "tiny.json")
    assert not {"plans", "plans_aside"} & set(tab.query)
