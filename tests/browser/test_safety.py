"""A verdict is always about the plan that it names, and never outlasts it."""

import json
import re

import pytest
from playwright.sync_api import expect

import engine
from tests.browser.driver import serving
from tests.graphs import graph, node
from tests.workbench.examples import RESIDUAL, with_zeroed_offsets, write_json, write_list
from workbench.cli import main
from workbench.dashboard.session.files import DEFAULT_SAMPLE, samples


@pytest.fixture
def safe(tab):
    tab.change(page="safe")
    expect(tab.page.locator("#safe-answer")).to_contain_text("Yes")
    return tab


def write_table(path, table):
    table.to_csv(path, index=False)
    return path


def test_a_dropped_plan_is_checked_against_the_open_model(safe, tmp_path):
    table = engine.buffer_table(engine.plan(engine.load(RESIDUAL))).assign(offset=0)
    safe.drop(write_table(tmp_path / "theirs.csv", table))
    expect(safe.page.locator("#safe-answer")).to_contain_text("No. The plan in theirs.csv has")
    expect(safe.page.locator("#model strong")).to_have_text("residual.json")


def test_a_model_whose_stored_plan_has_faults_gets_a_warning_and_a_repair(tab, tmp_path):
    broken = tmp_path / "zeroed.tflite"
    broken.write_bytes(with_zeroed_offsets(samples()[DEFAULT_SAMPLE].path))
    tab.upload(broken)
    expect(tab.page.locator("#status")).to_contain_text(re.compile(r"stored in zeroed.tflite has \d+ faults"))
    expect(tab.page.locator("#headline")).to_contain_text("File unsafe")
    repaired = tab.save(tab.button("Download a repaired model"), tmp_path)
    assert (main(["check", str(broken)]), main(["check", str(repaired)])) == (1, 0)
    tab.button("Show the faults").click()
    expect(tab.page.locator("#safe-answer")).to_contain_text("No. The plan stored in zeroed.tflite")


def test_a_refused_plan_leaves_no_verdict(safe, tmp_path):
    (tmp_path / "empty.csv").touch()
    safe.choose_file(tmp_path / "empty.csv", "Upload a plan…")
    expect(safe.page.locator("#status")).to_contain_text("Nothing was checked. empty.csv: the file is empty")
    expect(safe.page.locator("#plan")).to_be_empty()
    safe.button("Back to memplan’s plan").click()
    expect(safe.page.locator("#safe-answer")).to_contain_text("Yes. memplan’s plan for residual.json")


def test_a_server_opens_on_a_sample_and_leaves_no_verdict_when_it_stops(new_tab):
    with serving() as server:
        tab = new_tab(server.url)
        tab.open("?page=safe")
        expect(tab.page.locator("#safe-answer")).to_contain_text(f"Yes. memplan’s plan for {DEFAULT_SAMPLE}")
        server.process.terminate()
        server.process.wait()
    tab.button("naive", "#strategies").click()
    expect(tab.page.locator("#lost")).to_contain_text("The server does not answer")
    expect(tab.page.locator("#safe-answer")).to_be_hidden()
    expect(tab.page.locator(".spinner:visible")).to_have_count(0)
    tab.page.close()
    tab.complaints[:] = [complaint for complaint in tab.complaints if "net::ERR_" not in complaint]


def test_the_exports_of_an_uploaded_plan_are_its_own(tab, tmp_path):
    tab.show("?file=variables_train.json&page=safe")
    table = engine.buffer_table(engine.plan(engine.load(samples()["variables_train.json"].path)))
    is_variable = table["space"] == "variables"
    table.loc[is_variable, "offset"] += 65536
    tab.choose_file(write_table(tmp_path / "moved.csv", table), "Upload a plan…")
    expect(tab.page.locator("#safe-answer")).to_contain_text("Yes. The plan in moved.csv")
    store = json.loads(tab.download("Variable store (JSON)", tmp_path).read_text())
    assert {slot["offset"] for slot in store["slots"]} == set(table[is_variable]["offset"])


def test_the_header_of_an_uploaded_plan_warns_of_its_order(tab, tmp_path):
    wide = [node(f"grow{side}", "x", side) for side in "ab"]
    narrow = [node(f"cut{side}", side, f"small_{side}") for side in "ab"]
    sizes = {"x": 64, "a": 4096, "b": 4096, "small_a": 64, "small_b": 64}
    model = write_json(tmp_path / "fork.json", graph([*wide, *narrow], "x", "small_a small_b", "generic", **sizes))
    assert (
        main(
            ["plan", str(model), "--reorder", "--csv", str(tmp_path / "order.csv"), "--header", str(tmp_path / "own.h")]
        )
        == 0
    )
    warning = next(line for line in (tmp_path / "own.h").read_text().splitlines() if "order" in line)
    tab.change(page="safe")
    tab.upload(model)
    tab.choose_file(tmp_path / "order.csv", "Upload a plan…")
    expect(tab.page.locator("#safe-answer")).to_contain_text("Yes. The plan in order.csv")
    assert warning in tab.download("C header", tmp_path).read_text()


def test_a_missing_tensor_has_no_offset_and_many_faults_stay_in_their_box(safe, tmp_path):
    rows = [("x", 0), ("skip", 1024), *((f"{'unknown' * 30}{number}", 0) for number in range(60))]
    safe.choose_file(write_list(tmp_path / "partial.csv", rows, "id,offset"), "Upload a plan…")
    box = safe.page.locator("#safe-faults .scrolls")
    assert box.evaluate("(box) => box.scrollWidth <= box.clientWidth && box.clientHeight < box.scrollHeight")
    safe.change(page="explore", buffer="wide", table="buffers")
    expect(safe.page.locator("#details")).to_contain_text("Addressnone")
    expect(safe.page.locator("#table-grid .ag-row.selected [col-id=offset]")).to_have_text("")
    assert re.search(r"(?m)^wide,1,3,8192,,main", safe.download("Plan by buffer (CSV)", tmp_path).read_text())
