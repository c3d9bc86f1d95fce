"""From a file to a plan, and from a plan to a file."""

import re

from playwright.sync_api import expect

from tests.graphs import graph, node
from tests.workbench.examples import MARKUP, WITH_MARKUP, write_json, write_onnx
from workbench.cli import main
from workbench.dashboard.session.files import DEFAULT_SAMPLE


def test_upload_switch_strategy_download_and_check(tab, tmp_path):
    model = write_onnx(tmp_path / "net.onnx")
    tab.use_strategy("naive")
    tab.upload(model)
    offsets = tab.page.locator("#table-grid .ag-cell[col-id=offset]")
    expect(tab.page.locator("#table-grid")).to_contain_text("shrink")
    tab.wait_for("gantt", "data.some((trace) => String(trace.text).includes(' c · '))")
    tab.wait_for("heatmap", "layout.meta.plan === drawn.plan")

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


def test_a_bad_file_gets_a_message_and_the_plan_stays(tab, tmp_path):
    tab.change(buffer="wide")
    address = tab.page.url
    (tmp_path / "cut.json").write_text('{"tensors": {')
    tab.choose_file(tmp_path / "cut.json")
    expect(tab.page.locator("#notice")).to_contain_text("cut.json: ")
    expect(tab.page).to_have_url(address)
    expect(tab.page.locator("#selected-name")).to_have_text("wide")
    tab.use_strategy("binary")
    expect(tab.page.locator("#model")).to_contain_text("residual.json")


def test_open_dimensions_get_fields(tab, tmp_path):
    tab.change(page="fit")
    tab.choose_file(write_onnx(tmp_path / "open.onnx", batch="n"))
    field = tab.page.locator("#sizes").get_by_label("n", exact=True)
    field.fill("two")
    tab.button("Plan").click()
    expect(tab.page.locator("#sizes .mistake")).to_contain_text("two")
    field.fill("2")
    tab.button("Plan").click()
    expect(tab.page.locator("#headline")).to_contain_text(f"{2 * (8 + 16) * 64 * 4:,} bytes")
    expect(tab.page.locator("#sizes")).to_be_empty()


def test_an_expired_upload_says_so(tab):
    tab.show("?file=0123456789abcdef")
    expect(tab.page.locator("#status")).to_contain_text("This upload has expired")


def test_names_stay_text_on_the_page_and_in_the_offline_report(tab, new_tab, tmp_path):
    tab.upload(write_json(tmp_path / "markup.json", WITH_MARKUP))
    expect(tab.page.locator("#table-grid")).to_contain_text(MARKUP[:12])
    expect(tab.page.locator("#map")).to_contain_text("<a href=")
    expect(tab.page.locator("main a[href], main img[src=x]")).to_have_count(0)

    report = new_tab(url="file:")
    report.page.goto(tab.download("Report (HTML)", tmp_path).as_uri())
    expect(report.page.locator(".barlayer .point").first).to_be_visible()
    expect(report.page.locator("main")).to_contain_text(re.compile(f"Peak memory.*{re.escape(MARKUP)}", re.DOTALL))
    expect(report.page.locator("main a, main img")).to_have_count(0)


def test_the_size_form_outlasts_a_bad_file_a_blank_field_and_a_reload(tab, tmp_path):
    document = graph([node("only", "x", "y")], "x", "y", "generic", y=64)
    document["tensors"]["x"] = {"shape": ["rows", "columns"], "dtype": "int8"}
    tab.choose_file(write_json(tmp_path / "open.json", document))
    labels = tab.page.locator("#sizes label")
    expect(labels).to_have_count(2)
    first, second = labels.all_inner_texts()
    (tmp_path / "cut.onnx").write_text("not a model")
    tab.choose_file(tmp_path / "cut.onnx")
    expect(tab.page.locator("#notice")).to_contain_text("cut.onnx: ")
    expect(tab.page.locator("#model")).to_have_text("open.json")

    labels.last.locator("input").fill("4")
    tab.button("Plan").click()
    expect(tab.page.locator("#notice")).to_be_hidden()  # it ends with the next thing that the user does
    tab.wait_for_frame()
    expect(labels).to_have_text([first, second])
    labels.first.locator("input").fill("-3")
    tab.button("Plan").click()
    tab.page.reload()
    expect(tab.page.locator("#sizes .mistake")).to_contain_text("-3")
    expect(labels).to_have_text([first, second])


def test_the_next_model_keeps_the_budget_and_not_the_store(tab, tmp_path):
    tab.choose("Sample", DEFAULT_SAMPLE)
    expect(tab.page.locator("#fit-answer")).to_contain_text("the budget is 65,536")
    tab.choose("Sample", "variables_init.json")
    expect(tab.page.get_by_label("Budget", exact=True)).to_have_value("")  # that one was the sample's own
    tab.type_budget("1MiB")
    store = tab.download("Variable store (JSON)", tmp_path)
    tab.choose("Sample", "variables_train.json")
    tab.page.locator("summary", has_text="Options").click()
    tab.choose_file(store, "Variable store…")
    expect(tab.page.locator("#model")).to_contain_text(f"store {store.name}")
    tab.choose("Sample", DEFAULT_SAMPLE)
    tab.choose("Sample", "above_the_bound.csv")
    expect(tab.page.locator("#headline")).to_contain_text("Budget 1.00 MiB")
    assert tab.query == {"file": "above_the_bound.csv", "page": "fit", "ram": "1MiB"}
