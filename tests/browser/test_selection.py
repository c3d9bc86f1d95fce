"""The selection outlasts a new strategy, the tables follow it, and Back retraces it."""

import pytest
from playwright.sync_api import expect

from tests.browser.driver import LAPTOP, PHONE
from tests.workbench.examples import write_list


@pytest.fixture
def chain(tab, tmp_path):
    tab.use_strategy("naive")
    tab.upload(write_list(tmp_path / "chain.csv", [(f"b{n}", n, n + 2, 1000 + n) for n in range(500)]))
    return tab


def find(tab, text):
    tab.page.get_by_label("Search").fill(text)
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator("#selected-name")).to_have_text(text)
    tab.wait_for_frame()


def expect_row_in_sight(tab, text, grid="#table-grid"):
    tab.page.locator(grid).scroll_into_view_if_needed()
    row = tab.page.locator(f"{grid} .ag-row.selected").first
    expect(row).to_contain_text(text)
    expect(row.locator(".ag-cell").first).to_be_in_viewport(ratio=0.9)


def test_the_zoom_follows_the_selection_to_a_new_strategy_unless_the_user_has_left_it(chain):
    find(chain, "b400")
    chain.use_strategy("greedy")
    chain.change(bytes="0~2900")
    before = chain.query
    chain.use_strategy("naive")
    chain.wait_for("map", "layout.yaxis.range[0] > 400_000")
    expect(chain.page.locator("#map").get_by_text("b400", exact=True)).to_be_attached()
    assert (chain.query["steps"], chain.query["bytes"] != before["bytes"]) == (before["steps"], True)
    chain.page.go_back()
    chain.wait_for_frame()
    assert chain.query == before

    chain.change(steps="0~20")
    chain.use_strategy("naive")
    chain.wait_for_frame()
    assert chain.query["steps"] == "0~20"


@pytest.mark.parametrize("window", [LAPTOP, PHONE])
def test_every_table_scrolls_to_the_selection(tab, window):
    tab.page.set_viewport_size(window)
    tab.show("?file=transformer.json")
    tab.change(step="100000")
    name = tab.page.locator("#details .buffers button").first.get_attribute("title")
    find(tab, name)
    expect_row_in_sight(tab, name)
    tab.button("Buffers").click()
    expect(tab.page.locator("#table-grid .ag-header-cell[col-id=id]")).to_be_attached()
    expect_row_in_sight(tab, name)
    tab.page.reload()
    expect_row_in_sight(tab, name)


def test_a_table_that_grew_out_of_sight_returns_to_no_earlier_position(new_tab):
    tab = new_tab()
    tab.page.set_viewport_size(PHONE)
    tab.open("?file=tiny.json")
    expect(tab.page.locator("#table-grid .ag-cell").first).to_be_attached()
    for name in ("layer3.down.out", "layer0.norm2.out", "layer3.down.out"):
        tab.show(f"?file=transformer.json&buffer={name}")
        expect(tab.page.locator("#table-grid .ag-row.selected").first).to_contain_text(name)
    # Which of several moves comes last is a matter of chance, so look at them all.
    bar = tab.page.locator("#table-grid .ag-body-vertical-scroll-viewport")
    bar.evaluate(
        """(bar) => {
            const { get, set } = Object.getOwnPropertyDescriptor(Element.prototype, "scrollTop");
            bar.moves = [];
            Object.defineProperty(bar, "scrollTop", { get, set: (top) => (bar.moves.push(top), set.call(bar, top)) });
        }"""
    )
    expect_row_in_sight(tab, "layer3.down.out")
    tab.page.wait_for_timeout(300)  # the grid tries a move again every 100 ms
    assert bar.evaluate("(bar) => bar.moves.filter((top) => top < bar.scrollHeight / 2)") == []


def test_a_sorted_table_follows_the_selection_to_its_new_row(chain):
    chain.page.locator("#table-grid .ag-header-cell[col-id=offset]").click()
    find(chain, "b400")
    expect_row_in_sight(chain, "b400")
    chain.use_strategy("greedy")
    chain.wait_for_frame()
    expect_row_in_sight(chain, "b400")


@pytest.mark.parametrize("keys", [["j", "j", "j"], ["ArrowRight"] * 2, ["w", "d"], ["p"], ["/", "u", "p"]])
def test_back_undoes_a_run_of_keys_and_stays_with_the_model(tab, keys):
    tab.choose("Sample", "unet.json")
    tab.page.evaluate("document.activeElement.blur()")
    opened = tab.query
    for key in keys:
        tab.page.keyboard.press(key)
        tab.wait_for_frame()
    assert tab.query != opened
    tab.page.go_back()
    tab.wait_for_frame()
    assert tab.query == opened


@pytest.mark.parametrize("window", [PHONE, {"width": 990, "height": 800}])
def test_in_a_narrow_window_the_search_and_the_panel_adjoin_the_map(tab, window):
    tab.page.set_viewport_size(window)
    tab.show("?file=unet.json&buffer=image")
    search, card, panel = (tab.page.locator(part).bounding_box() for part in (".search", "#map-card", "#details"))
    assert 0 <= card["y"] - search["y"] - search["height"] < 30
    assert 0 <= panel["y"] - card["y"] - card["height"] < 30
