"""Selection, search, zoom, history, and long work."""

import re

from playwright.sync_api import expect

from benchmarks.generate import tiling
from tests.workbench.examples import write_list


def test_one_selection_is_shared_and_survives_reload_and_back(new_tab):
    tab = new_tab("?strategy=greedy")  # which puts the largest buffer, wide, at 0
    page, selected = tab.page, tab.page.locator("#selected-name")
    page.mouse.move(*tab.pixel("map", 1.5, 4000))
    expect(page.locator("#tooltip")).to_contain_text("8.00 KiB (8,192 bytes)0x0 to 0x2000")
    tab.click("map", 1.5, 4000)
    expect(selected).to_have_text("wide")
    expect(page.locator("#table-grid .ag-row.selected [col-id=tensor]")).to_have_text(["wide", "wide"])
    expect(page.locator(".graph .current")).to_have_text(["Conv", "wide"])
    for chart in ("map", "gantt", "heatmap"):
        tab.wait_for(chart, "layout.shapes.some(({ x0, x1 }) => x0 === 1 && x1 === 3)")

    page.locator("#table-grid [col-id=tensor]", has_text="narrow").first.click()
    expect(selected).to_have_text("narrow")
    page.reload()
    expect(selected).to_have_text("narrow")
    page.go_back()
    expect(selected).to_have_text("wide")
    page.keyboard.press("j")
    expect(selected).to_have_text("narrow")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#details")).to_contain_text("Step 3")


def test_a_large_plan_is_a_picture_that_can_be_searched_zoomed_and_sorted(new_tab, tmp_path):
    tab = new_tab("?strategy=greedy")
    page = tab.page
    tab.upload(write_list(tmp_path / "long.csv", [(f"b{n}", n, n + 2, 1000 + n) for n in range(2000)]))
    tab.wait_for("map", "layout.images?.length === 1")
    tab.click("map", 1500.5, 100)
    expect(page.locator("#selected-name")).to_have_text(re.compile(r"b1(49|50)\d"))

    page.keyboard.press("/")
    page.keyboard.type("b777\n")
    expect(page.locator("#selected-name")).to_have_text("b777")
    tab.wait_for("map", "!layout.images?.length && layout.xaxis.range[0] > 760 && layout.xaxis.range[1] < 795")
    expect(page.locator("#table-grid .ag-row.selected")).to_contain_text("b777")
    tab.start_drag("minimap", (100, 1000), (200, 1000))
    page.mouse.up()
    tab.wait_for("gantt", "Math.abs(layout.xaxis.range[0] - 100) < 10")

    first = page.locator("#table-grid [row-index='0'] [col-id=id]")
    page.get_by_label("Filter").fill("B19")
    expect(first).to_have_text("b19")
    size = page.locator("#table-grid .ag-header-cell[col-id=size]")
    size.click()
    expect(size).to_have_attribute("aria-sort", "ascending")
    size.click()
    expect(first).to_have_text("b1999")


def test_cancel_keeps_the_best_plan_and_leaves_another_tab_alone(new_tab, tmp_path):
    hard = tiling(1, 500)
    tab = new_tab("?page=fit&strategy=greedy")
    tab.upload(write_list(tmp_path / "hard.csv", zip(hard.ids, hard.lower, hard.upper, hard.size, strict=True)))
    query = tab.page.url.removeprefix(tab.url).replace("greedy", "skyline") + "&time_limit=600"
    tab.open(query)
    other = new_tab(query)
    for each in (tab, other):
        expect(each.page.locator("#status")).to_contain_text("Searching")

    tab.go_to("Is it safe?")
    tab.button("Cancel and keep the best").click()
    expect(tab.page.locator("#status")).to_contain_text("Cancelled")
    expect(tab.page.locator("#safe-answer")).to_contain_text("passes the checker")
    seconds = other.page.locator("#status .about")
    expect(seconds).not_to_have_text(seconds.inner_text())
    expect(other.button("Will it fit?", "nav")).to_have_attribute("aria-current", "page")
    other.button("Cancel and keep the best").click()
    expect(other.page.locator("#status")).to_contain_text("Cancelled")


def test_the_theme_reaches_the_charts_and_is_remembered(new_tab):
    tab = new_tab()
    light = tab.read("map", "layout.paper_bgcolor")
    tab.button("Light or dark").click()
    tab.wait_for("map", f"layout.paper_bgcolor !== '{light}'")
    tab.page.reload()
    expect(tab.page.locator("html")).to_have_attribute("data-theme", "dark")
    tab.page.evaluate("localStorage.clear()")
