"""Selection, search, zoom, history, filters and keys."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driver import PHONE
from tests.workbench.examples import write_list
from workbench.dashboard.views.frame import PAGES


def test_one_selection_is_shared_and_survives_reload_and_back(tab):
    tab.use_strategy("greedy")  # which puts the largest buffer, wide, at 0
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


def test_a_large_plan_is_a_picture_that_can_be_searched_zoomed_and_sorted(tab, tmp_path):
    tab.use_strategy("greedy")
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


def test_the_theme_reaches_the_charts_and_scroll_bars_and_is_remembered(tab):
    bar = tab.page.locator("#table-grid .ag-body-vertical-scroll-viewport")
    expect(bar).to_have_css("color-scheme", "light")
    light = tab.read("map", "layout.paper_bgcolor")
    tab.button("Light or dark").click()
    tab.wait_for("map", f"layout.paper_bgcolor !== '{light}'")
    expect(bar).to_have_css("color-scheme", "dark")
    assert tab.page.evaluate("localStorage.theme") == "dark"
    tab.page.evaluate("localStorage.clear()")


def test_a_filter_reaches_the_panel_the_charts_and_the_tables(tab):
    tab.show("?file=branches.json")
    tab.choose("Subgraph", "else")
    expect(tab.page.locator("#details h2")).to_have_text("narrow")
    expect(tab.page.locator("#map .bartext")).to_have_text(["narrow", "else_in", "else_out"])
    expect(tab.page.locator("#table-about")).to_contain_text("6 of 19 rows")
    expect(tab.page.locator("#table-grid .ag-cell[col-id=tensor]")).to_have_count(6)
    tab.go_to("Why is it this big?")
    expect(tab.page.locator("#why-answer")).to_contain_text("narrow")
    expect(tab.page.locator("#alive-grid .ag-cell[col-id=id]")).to_have_text(["narrow", "else_in", "else_out"])

    tab.show("?file=batches.json&batch=batch1")
    expect(tab.page.locator("#table-grid")).to_contain_text("conv_1")
    expect(tab.page.locator("#table-grid")).not_to_contain_text("conv_4")
    expect(tab.page.locator("#details h2")).not_to_contain_text("_4")

    tab.show("?file=unet.json")
    tab.choose("Space", "weights")
    expect(tab.page.locator("#table-about")).to_contain_text("23 of 125 rows")
    expect(tab.page.locator("#table-grid [row-index='0'] [col-id=tensor]")).to_have_text("down0.conv1.w")


def test_a_text_filter_is_counted_and_ends_with_its_model(tab):
    tab.page.get_by_label("Filter").fill("wide")
    expect(tab.page.locator("#table-about")).to_contain_text("2 of 11 rows")
    tab.choose("Sample", "tiny.json")
    expect(tab.page.get_by_label("Filter")).to_have_value("")
    expect(tab.page.locator("#table-grid [row-index='0'] [col-id=node]")).to_have_text("conv")


def test_an_address_lists_all_its_holders_with_their_steps(tab, tmp_path):
    rows = [(f"b{step}", step, step + 1, 8192, 0, "main") for step in range(40)]
    tab.upload(
        write_list(tmp_path / "row.csv", [*rows, ("far", 0, 1, 64, 4096, "dram")], "id,lower,upper,size,offset,space")
    )
    tab.change(step="17", strategy="stored")
    tab.page.get_by_label("Search").fill("4096")
    matches = tab.page.locator("#matches li")
    expect(matches).to_have_count(41)
    expect(matches.first).to_have_text("b17step 17")
    tab.button("far", "#matches").click()
    expect(tab.page.locator("#selected-name")).to_have_text("far")
    expect(tab.page.get_by_label("Space", exact=True)).to_have_value("dram")


def test_a_tensor_in_a_shared_buffer_has_the_same_place_in_the_table_and_the_panel(tab):
    tab.show("?file=virtual.json")
    row = tab.page.locator("#table-grid .ag-row", has=tab.page.get_by_text("q", exact=True)).first
    row.click()
    expect(tab.page.locator("#selected-name")).to_have_text("q")
    offset, size = (row.locator(f"[col-id={column}]").inner_text() for column in ("offset", "size"))
    expect(tab.page.locator("#details dl").first).to_have_text(re.compile(rf"\({size} bytes\)Address{offset} to"))
    expect(tab.page.locator("#details dl").last).to_contain_text("Padded size")
    tab.button("Buffers").click()
    expect(tab.page.locator("#table-grid .ag-header-cell[col-id=size]")).to_have_text("Padded size")


def test_shortened_names_can_be_told_apart(tab, public_data):
    tab.upload(public_data / "tflite" / "vww_96_int8.tflite")
    tab.page.get_by_label("Search").fill("relu")
    links = tab.page.locator("#matches button")
    expect(links.nth(20)).to_be_attached()
    assert len(set(links.all_inner_texts())) == links.count()
    tab.button("Buffers").click()
    cells = tab.page.locator("#table-grid .ag-cell[col-id=id]")
    expect(cells.nth(12)).to_contain_text("…")
    assert len(set(cells.all_text_contents())) == cells.count()


def test_keys_work_after_picking_a_sample_and_none_is_dropped(tab):
    tab.page.get_by_label("Sample").focus()
    tab.choose("Sample", "unet.json")
    tab.change(step="10")
    for key in ["w", "w", "s", *["ArrowRight"] * 6]:
        tab.page.keyboard.press(key)
    expect(tab.page.locator("#details")).to_contain_text("Step 16")
    low, high = map(float, tab.query["steps"].split("~"))
    assert (tab.query["file"], round(high - low)) == ("unet.json", pytest.approx(49 / 2, abs=1))


def test_a_double_click_is_one_step_in_the_history_and_selects_nothing(tab):
    tab.change(steps="1~3")
    tab.wait_for("map", "layout.xaxis.range[0] === 1")
    zoomed = tab.query
    tab.page.mouse.move(*tab.pixel("map", 1.5, 1000))
    tab.page.mouse.down()
    tab.page.mouse.up()
    expect(tab.page.locator("#selected-name")).to_be_visible()
    tab.page.mouse.down(click_count=2)
    tab.page.mouse.up(click_count=2)
    tab.wait_for("map", "layout.xaxis.range[0] === 0")
    assert tab.query == {"file": zoomed["file"]}
    tab.page.go_back()
    assert tab.query == zoomed


def test_long_addresses_are_not_clipped(tab, tmp_path):
    tab.upload(write_list(tmp_path / "vast.csv", [("low", 0, 2, 2**39), ("high", 0, 2, 2**20)]))
    tab.change(bytes=f"{2**39 - 4096}~{2**39 + 4096}")
    label = tab.page.locator("#map .ytick", has_text="0x8000000000")
    expect(label).to_be_visible()
    assert label.bounding_box()["x"] >= tab.page.locator("#map").bounding_box()["x"]


@pytest.mark.parametrize("query", ["file=unet.json&strategy=priority&ram=1MiB", "file=camera_int8.tflite&ram=64KiB"])
def test_no_page_scrolls_sideways_on_a_phone(tab, query):
    tab.page.set_viewport_size(PHONE)
    for page in PAGES:
        tab.show(f"?{query}&page={page}")
        tab.wait_for_frame()
        tab.page.locator("summary", has_text="Options").click()
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], page
