"""From "does not fit" to a file that runs, with the figures of the command line."""

import json
import re
import shutil
import subprocess
import zipfile
from urllib.parse import urlencode

import onnx
import pytest
from playwright.sync_api import expect

from tests.workbench.examples import write_onnx
from workbench.cli import main
from workbench.dashboard.session.files import DEFAULT_SAMPLE, SAMPLE_QUERIES, samples

CAMERA, DECODER = (str(samples()[name].path) for name in (DEFAULT_SAMPLE, "decoder.onnx"))
MAIN = """
#include <cstdio>
#include "camera_int8_shrunk.h"
int main() {
  std::fwrite(g_camera_int8_shrunk_data, 1, MEMPLAN_CAMERA_INT8_SHRUNK_MODEL_SIZE, stdout);
  std::fprintf(stderr, "%u", MEMPLAN_CAMERA_INT8_SHRUNK_TENSOR_ARENA_SIZE);
}
"""


@pytest.fixture
def command(capsys):
    def run(*arguments):
        capsys.readouterr()
        main([*map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def shrinking(tab):
    tab.show(f"?file={DEFAULT_SAMPLE}&ram=64KiB&page=smaller")
    expect(tab.button("Open it")).to_be_visible()
    return tab


def stated_arena(tab, within):
    return int(re.search(r"tensor_arena\[(\d+)\]", tab.text(f"{within} .declaration code"))[1])


def numbers(tab, selector):
    return [int(re.sub(r"\D", "", text)) for text in tab.page.locator(selector).all_inner_texts()]


def test_mobilenet_goes_from_too_large_to_a_model_that_runs_in_the_stated_arena(
    tab, tflite_micro, public_data, tmp_path
):
    original = public_data / "tflite" / "mobilenet_v2_quantized.tflite"
    tab.change(page="fit")
    tab.upload(original)
    tab.type_budget("1MiB")
    expect(tab.page.locator("#fit-answer h2")).to_contain_text("too large")
    tab.button("Run it shrunk").click(timeout=600_000)
    expect(tab.page.locator("#fit-answer")).to_contain_text("Shrunk: It fits, with", timeout=600_000)
    arena = stated_arena(tab, "#ram")
    shrunk = tab.save(tab.button("Download .tflite", "#ram"), tmp_path).read_bytes()
    expect(tab.page.locator("#notice")).to_contain_text(re.compile(r"(Verified|Not verified)[\s\S]*memplan shrink"))
    assert arena <= 2**20
    assert (
        tflite_micro.run("reference", shrunk, arena=arena)["outputs"]
        == tflite_micro.run("reference", original.read_bytes())["outputs"]
    )


def test_the_downloaded_source_compiles_to_the_downloaded_model(shrinking, tmp_path):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    model = shrinking.save(shrinking.button("Download .tflite", "#shrunk"), tmp_path)
    expect(shrinking.page.locator("#notice")).to_contain_text(re.compile("Verified: |Not verified: "))
    with zipfile.ZipFile(shrinking.save(shrinking.button("Download .cc and .h", "#shrunk"), tmp_path)) as archive:
        archive.extractall(tmp_path)
    (tmp_path / "main.cc").write_text(MAIN)
    subprocess.run(
        ["g++", "-DMEMPLAN_ANY_BUILD", "-Wall", "-Werror", "main.cc", "camera_int8_shrunk.cc", "-o", "main"],
        cwd=tmp_path,
        check=True,
    )
    done = subprocess.run([tmp_path / "main"], capture_output=True, check=True)
    assert (done.stdout, int(done.stderr)) == (model.read_bytes(), stated_arena(shrinking, "#shrunk"))


def test_a_picked_trade_off_opens_in_every_view_and_leads_back_to_the_original(shrinking, command, tmp_path):
    tab, printed = shrinking, command("shrink", CAMERA, "--ram", "64KiB", "-o", tmp_path / "small.tflite")
    assert stated_arena(tab, "#shrunk") == printed["after"] <= 65536 < printed["before"]
    points = tab.page.locator("#tradeoffs .scatterlayer .point")
    expect(points).to_have_count(1 + len(printed["choices"]))
    smallest = min(choice["ram"] for choice in printed["choices"])
    points.last.click(force=True)
    expect(tab.page.locator("#shrunk .declaration")).to_contain_text(str(smallest))
    assert tab.read("before-curve", "layout.yaxis.range") == tab.read("after-curve", "layout.yaxis.range")
    report = tab.download("Report (HTML)", tmp_path).read_text()
    assert all(text in report for text in (f"({smallest:,} bytes) instead of", "ESP32-S3", "Region that was cut"))

    tab.button("Open it").click()
    expect(tab.button("shrunk", "#way")).to_have_attribute("aria-pressed", "true")
    expect(tab.page.locator("#headline")).to_contain_text(re.compile(f"{smallest:,} bytes.*Fits.*Safe"))
    tab.page.get_by_label("Search").fill("block1/pointwise")
    tab.page.locator("#matches button", has_text="block1/pointwise[0:").first.click()
    expect(tab.page.locator("#origin")).to_contain_text("along axis 1 of block1/pointwise")
    expect(tab.page.locator("#table-grid .ag-row.selected [col-id=piece_of]").first).to_have_text("block1/pointwise")
    tab.button("Show it in the original").click()
    expect(tab.page.locator("#selected-name")).to_have_text("block1/pointwise")
    assert tab.figure("Whole arena") == printed["before"]


def test_each_library_has_the_command_lines_arena_and_the_pictures_show_all_of_it(tab, command):
    printed = command("compare", CAMERA, "--kernels", "all")
    tab.show(f"?file={DEFAULT_SAMPLE}&page=fit")
    tab.wait_for_frame()
    assert numbers(tab, "#libraries td:nth-child(3)") == [each["ram"]["total"] for each in printed]
    tab.page.locator("#libraries tr", has_text="ESP32-S3").get_by_role("button").click()
    ram = next(each["ram"] for each in printed if each["ram"]["kernels"] == "esp32s3")
    expect(tab.page.locator("#ram .declaration")).to_contain_text(str(ram["total"]))
    parts = tab.page.locator("#ram .ram-parts .size").evaluate_all("(sizes) => sizes.map((size) => size.title)")
    assert parts == [f"{size:,} bytes" for size in ram["parts"].values() if size]

    tab.go_to("Explore")
    expect(tab.page.locator("#legend")).to_contain_text("scratchpersistent")
    tops = "data.filter(({ type }) => type === 'bar').flatMap(({ y, width }) => y.map((at, n) => at + width[n] / 2))"
    assert max(tab.read("map", tops)) == ram["total"]
    expect(tab.page.locator("#table-grid .ag-cell[col-id=role]", has_text="scratch").first).to_be_attached()
    tab.go_to("Why is it this big?")
    expect(tab.page.locator("#why-costs th:first-child")).to_have_count(3)
    compared = command("compare", CAMERA, "--kernels", "esp32s3")
    tab.change(page="compare")
    tab.wait_for_frame()
    expect(tab.page.locator("#strategy-table tbody tr")).to_have_count(len(compared))
    cells = tab.page.locator("#strategy-table .size").evaluate_all("(sizes) => sizes.map((size) => size.title)")
    assert cells == [f"{size:,} bytes" for each in compared for size in (each["peak"], each["ram"]["total"])]


def test_a_custom_operator_leaves_the_answer_open(tab, public_data):
    tab.change(page="fit", ram="1MiB")
    tab.upload(public_data / "tflite" / "audio_preprocessor_int8.tflite")
    expect(tab.page.locator("#fit-answer")).to_contain_text("It may fit")
    expect(tab.page.locator("#ram")).to_contain_text(re.compile("at least.*unknown"))
    expect(tab.page.locator("#headline")).to_contain_text("May fit")


def test_a_decoder_gets_linked_lengths_its_state_and_its_longest_context(tab, command, tmp_path):
    model = onnx.load(DECODER)
    onnx.save(model, tmp_path / "apart.onnx", save_as_external_data=True, location="apart.data")
    tab.change(page="fit", ram="32MiB")
    tab.choose_file(tmp_path / "apart.onnx")  # its weights stay behind
    form, link = tab.page.locator("#sizes"), "past_sequence_length+sequence_length"
    expect(form.get_by_label("total_sequence_length")).to_have_value(link)
    form.get_by_label("sequence_length", exact=True).fill("1")
    form.get_by_label("past_sequence_length").fill("255")
    tab.button("Plan").click()
    expect(tab.page.locator("#state textarea")).to_have_value("present.*=past_key_values.*")
    tab.button("Keep this state in place").click()
    expect(tab.page.locator("#ram")).to_contain_text("the cache")
    tab.wait_for_frame()

    flags = ["--dim", "sequence_length=1", "--dim", f"total_sequence_length={link}", "--state", tab.query["state"]]
    longest = command("plan", tmp_path / "apart.onnx", *flags, "--ram", "32MiB", "--sweep", "past_sequence_length")
    expect(tab.page.locator("#sweep .legend")).to_contain_text(re.compile("weights.*state.*activations"))
    tab.button(f"Plan with {longest['sweep']['largest']:,}").click()
    expect(tab.page.locator("#headline")).to_contain_text(re.compile(f"{longest['ram']['total']:,} bytes.*Fits"))


def test_other_models_are_compared_or_share_the_arena(tab, command, public_data, tmp_path):
    other = public_data / "tflite" / "kws_ref_model.tflite"
    tab.show(f"?{urlencode({'file': DEFAULT_SAMPLE, **SAMPLE_QUERIES[DEFAULT_SAMPLE], 'page': 'others'})}")
    tab.choose_file(other, "Add a model…")
    expect(tab.page.locator("#others-answer")).to_contain_text(
        f"({-command('diff', CAMERA, other)['growth']:,} bytes) less"
    )
    tab.button("Share one arena").click()
    tab.choose("Add a sample", f"{tab.query['others']},{DEFAULT_SAMPLE}")
    shared = command("plan", CAMERA, other, CAMERA)
    expect(tab.page.locator("#others-details .declaration")).to_contain_text(str(shared["ram"]["total"]))
    assert numbers(tab, "#others-details td:nth-child(4)") == [model["adds"] for model in shared["models"]]
    tab.type_budget(str(shared["ram"]["total"] - 1))
    expect(tab.page.locator("#others-answer")).to_contain_text("1 byte too large")
    expect(tab.page.locator("#headline")).to_contain_text("Fits alone")
    assert main(["check", str(tab.save(tab.button("Download kws_ref_model.tflite"), tmp_path))]) == 0
    tab.choose_file(write_onnx(tmp_path / "net.onnx"), "Add a model…")
    expect(tab.page.locator("#others-answer")).to_contain_text(re.compile("net.onnx.*(runtimes|Kernels)"))
