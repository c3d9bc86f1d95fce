"""The four questions."""

from playwright.sync_api import expect

from tests.workbench.examples import RESIDUAL_PEAK, write_list, write_onnx


def test_will_it_fit(new_tab):
    tab = new_tab("?page=fit")
    answer = tab.page.locator("#fit-answer")
    tab.type_budget("16KiB")
    expect(answer).to_contain_text(f"Yes, it fits, with 4.00 KiB ({16384 - RESIDUAL_PEAK:,} bytes) to spare")
    expect(tab.page.locator("#fit-curve")).to_contain_text("budget 16.00 KiB")
    expect(tab.page.locator("#fit-limits")).to_contain_text("What the figure does not count")
    tab.type_budget("10KiB")
    expect(answer).to_contain_text("No, it is 2.00 KiB (2,048 bytes) too large")
    tab.type_budget("plenty")
    expect(tab.page.locator("#status")).to_contain_text("Budget: 'plenty' is not a size")


def test_why_is_it_this_big(new_tab):
    tab = new_tab()
    tab.go_to("Why is it this big?")
    names, readers = (tab.page.locator(f"#alive-grid .ag-cell[col-id={column}]") for column in ("id", "last_reader"))
    expect(tab.page.locator("#why-answer")).to_contain_text("3 buffers need 12.00 KiB at once at step 2, reduce")
    expect(tab.page.locator("#why-split li", has_text="Padding")).to_contain_text("48 B")
    expect(readers).to_have_text(["reduce", "add", "add"])
    tab.click("curve", 4.5, 1000)
    expect(names).to_have_text(["sum", "y"])
    tab.page.keyboard.press("p")
    expect(names.first).to_have_text("wide")


def test_can_it_be_smaller(new_tab):
    tab = new_tab("?page=smaller&strategy=naive")
    expect(tab.page.locator("#smaller-answer")).to_contain_text("Packing can save at most")
    expect(tab.page.locator("#strategy-table tr", has_text="All methods")).to_contain_text("optimal")
    tab.page.get_by_label("Right", exact=True).select_option("best")
    expect(tab.page.locator("#moved-grid")).to_contain_text("Offset by best")
    expect(tab.page.locator("#moved-grid .ag-cell[col-id=id]").first).not_to_be_empty()

    tab.start_drag("left-map", (1, 2000), (3, 9000))
    tab.page.mouse.up()
    tab.wait_for("right-map", "Math.abs(layout.xaxis.range[0] - 1) < 0.2 && layout.yaxis.range[1] < 9500")

    tab.button("Show priority").click()
    expect(tab.page.locator("#blocks")).to_contain_text("priority chose")
    expect(tab.page.locator("#blocks")).to_contain_text("wide")


def test_is_it_safe(new_tab, tmp_path):
    tab = new_tab("?page=safe")
    expect(tab.page.locator("#safe-answer")).to_contain_text("Yes. This plan passes the checker")
    offsets = {"x": 2048, "skip": 0, "wide": 2048, "narrow": 9216, "sum": 2048, "y": 0}  # narrow starts inside wide
    tab.choose_file(write_list(tmp_path / "theirs.csv", offsets.items(), "id,offset"), "Upload a plan…")
    expect(tab.page.locator("#safe-answer")).to_contain_text("No. The uploaded plan has 1 fault")
    expect(tab.page.locator("#safe-faults")).to_contain_text("'wide'")
    tab.wait_for("safe-map", "data.some(({ name, x, y }) => name === 'faults' && x[0] === 2.5 && y[0] === 9728)")
    expect(tab.page.locator("#exports")).not_to_contain_text("C header")

    (tmp_path / "empty.csv").touch()
    tab.choose_file(tmp_path / "empty.csv", "Upload a plan…")
    expect(tab.page.locator("#notice")).to_contain_text("empty.csv: the file is empty")


def test_advice_is_applied_in_one_click_and_a_dimension_is_sized_to_the_budget(new_tab, tmp_path):
    tab = new_tab("?page=fit")
    tab.type_budget("10KiB")
    advice = tab.page.locator("#advice tr", has_text="Move 'wide' to another pool")
    promised = advice.locator(".size").last.inner_text()
    advice.get_by_role("button", name="Apply").click()
    expect(tab.page.locator("#headline .tile strong").first).to_have_text(promised)
    expect(tab.page.locator("#fit-answer")).to_contain_text("Yes, it fits")

    tab.choose_file(write_onnx(tmp_path / "open.onnx", batch="n"))
    tab.page.locator("#sizes input").fill("1")  # which needs 6 KiB
    tab.button("Plan").click()
    tab.button("n", "#sweep").click()
    tab.type_budget("32KiB")
    tab.button("Plan with n = 5").click()
    expect(tab.page.locator("#fit-answer")).to_contain_text("with 2.00 KiB")
