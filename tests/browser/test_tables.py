"""Tables show their numbers whole."""

import pytest
from playwright.sync_api import expect

from tests.browser.driver import PHONE
from tests.workbench.examples import write_list


@pytest.mark.parametrize("size", [262_144, 888_888_888_888])
def test_no_number_is_cut_short_even_in_the_bold_row(tab, tmp_path, size):
    tab.page.set_viewport_size(PHONE)
    tab.upload(write_list(tmp_path / "large.csv", [(f"b{n}", 0, 1, size) for n in range(3)]))
    tab.change(buffer="b1")
    tab.page.locator("#table-grid").scroll_into_view_if_needed()
    expect(tab.page.locator("#table-grid .ag-row.selected [col-id=size]").first).to_have_text(f"{size:,}")
    cut = "(cells) => cells.filter((cell) => cell.scrollWidth > cell.clientWidth).map((cell) => cell.textContent)"
    assert tab.page.locator("#table-grid .ag-right-aligned-cell .ag-cell-value").evaluate_all(cut) == []
