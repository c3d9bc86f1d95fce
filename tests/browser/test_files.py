"""From a file to a plan, and from a plan to a file."""

import re

from playwright.sync_api import expect

from tests.browser.driver import serving
from tests.workbench.examples import MARKUP, WITH_MARKUP, write_json, write_onnx
from workbench.cli import main
from workbench.files import DEFAULT_SAMPLE


def test_upload_switch_strategy_download_and_check(new_tab, tmp_path):
    tab, model = new_tab("?strategy=naive"), write_onnx(tmp_path / "net.onnx")
    tab.upload(model)
    offsets = tab.page.locator("#table-grid .ag-cell[col-id=offset]")
    expect(tab.page.locator("#table-grid")).to_contain_text("shrink")
    tab.wait_for("gantt", "data.some((trace) => String(trace.text).includes(' c · '))")
    tab.wait_for("heatmap", "layout.meta.shown === document.querySelector('#gantt .js-plotly-plot').layout.meta.shown")

    def views():
        return [
            tab.read("map", "JSON.stringify(data)"),
            tab.page.locator("#gantt .textpoint").all_text_contents(),
            tab.read("heatmap", "JSON.stringify(data[0].z)"),
        ]

    before, offsets_before = views(), offsets.all_text_contents()
    with tab.redrawing("map", "gantt", "heatmap"):
        tab.use_strategy("max")
    assert all(old != new for old, new in zip(before, views(), strict=True))
    expect(offsets).not_to_have_text(offsets_before)
    expect(tab.page.locator("#heatmap")).to_contain_text("block")

    for title in ("Plan by buffer (CSV)", "Per-node offsets (CSV)"):
        assert main(["check", str(model), str(tab.download(title, tmp_path))]) == 0


def test_a_bad_file_gets_a_message_and_the_plan_stays(new_tab, tmp_path):
    tab = new_tab("?buffer=wide")
    address = tab.page.url
    (tmp_path / "cut.json").write_text('{"tensors": {')
    tab.choose_file(tmp_path / "cut.json")
    expect(tab.page.locator("#notice")).to_contain_text("cut.json: ")
    expect(tab.page).to_have_url(address)
    expect(tab.page.locator("#selected-name")).to_have_text("wide")
    tab.use_strategy("binary")
    expect(tab.page.locator("#model")).to_contain_text("residual.json")


def test_open_dimensions_get_fields(new_tab, tmp_path):
    tab = new_tab("?page=fit")
    tab.choose_file(write_onnx(tmp_path / "open.onnx", batch="n"))
    field = tab.page.locator("#sizes").get_by_label("n", exact=True)
    field.fill("two")
    tab.button("Plan").click()
    expect(tab.page.locator("#status")).to_contain_text("'two' is not a whole number")
    field.fill("2")
    tab.button("Plan").click()
    expect(tab.page.locator("#headline")).to_contain_text(f"{2 * (8 + 16) * 64 * 4:,} bytes")
    expect(tab.page.locator("#sizes")).to_be_empty()


def test_an_expired_upload_says_so(new_tab):
    tab = new_tab(None)
    tab.page.goto(tab.url + "?file=0123456789abcdef")
    expect(tab.page.locator("#status")).to_contain_text("This upload has expired")


def test_without_a_file_a_sample_is_planned(new_tab):
    with serving() as server:
        tab = new_tab(url=server.url)
        expect(tab.page.locator("#model")).to_contain_text(DEFAULT_SAMPLE)
        tab.page.get_by_label("Sample").select_option(index=0)
        expect(tab.page.locator("#model strong")).to_have_text(tab.page.get_by_label("Sample").input_value())
        expect(tab.page.locator("#model")).not_to_contain_text(DEFAULT_SAMPLE)
        tab.page.close()


def test_names_stay_text_on_the_page_and_in_the_offline_report(new_tab, tmp_path):
    tab = new_tab()
    tab.upload(write_json(tmp_path / "markup.json", WITH_MARKUP))
    expect(tab.page.locator("#table-grid")).to_contain_text(MARKUP)
    expect(tab.page.locator("#map")).to_contain_text("<a href=")
    expect(tab.page.locator("main a[href], main img[src=x]")).to_have_count(0)

    report = new_tab(None, url="file:")
    report.page.goto(tab.download("Report (HTML)", tmp_path).as_uri())
    expect(report.page.locator(".barlayer .point").first).to_be_visible()
    expect(report.page.locator("main")).to_contain_text(re.compile(f"Peak memory.*{re.escape(MARKUP)}", re.DOTALL))
    expect(report.page.locator("main a, main img")).to_have_count(0)
