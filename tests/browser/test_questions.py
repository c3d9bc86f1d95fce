"""The four questions."""

from playwright.sync_api import expect

from tests.workbench.examples import RESIDUAL_PEAK, write_list, write_onnx


def test_will_it_fit(tab):
    tab.change(page="fit")
    answer = tab.page.locator("#fit-answer")
    tab.type_budget("16KiB")
    expect(answer).to_contain_text(f"It fits, with 4.00 KiB ({16384 - RESIDUAL_PEAK:,} bytes) to spare")
    expect(tab.page.locator("#fit-curve")).to_contain_text("budget 16.00 KiB")
    expect(tab.page.locator("#fit-limits")).to_contain_text("What the figure does not count")
    tab.type_budget("10KiB")
    expect(answer).to_contain_text("It does not fit: it is 2.00 KiB (2,048 bytes) too large")
    tab.type_budget("plenty")
    expect(tab.page.locator("#budget")).to_contain_text("'plenty' is not a size")


def test_why_is_it_this_big(tab):
    tab.go_to("Why is it this big?")
    names, readers = (tab.page.locator(f"#alive-grid .ag-cell[col-id={column}]") for column in ("id", "last_reader"))
    expect(tab.page.locator("#why-answer")).to_contain_text("3 buffers need 12.00 KiB at once at step 2, reduce")
    expect(tab.page.locator("#why-split li", has_text="Padding")).to_contain_text("48 B")
    expect(readers).to_have_text(["reduce", "add", "add"])
    tab.click("curve", 4.5, 1000)
    expect(names).to_have_text(["sum", "y"])
    tab.page.keyboard.press("p")
    expect(names.first).to_have_text("wide")


def test_can_it_be_smaller(tab):
    tab.change(page="smaller", strategy="naive")
    expect(tab.page.locator("#smaller-answer")).to_contain_text("Yes, by packing")
    tab.button("Compare strategies", "#smaller-answer").click()
    expect(tab.page.locator("#strategy-table tr", has_text="All methods")).to_contain_text("optimal")
    tab.page.get_by_label("Right", exact=True).select_option("best")
    expect(tab.page.locator("#moved-grid")).to_contain_text("Offset by best")
    expect(tab.page.locator("#moved-grid .ag-cell[col-id=id]").first).not_to_be_empty()

    tab.start_drag("left-map", (1, 2000), (3, 9000))
    tab.page.mouse.up()
    tab.wait_for("right-map", "Math.abs(layout.xaxis.range[0] - 1) < 0.2 && layout.yaxis.range[1] < 9500")

    tab.button("Draw priority").click()
    expect(tab.page.locator("#blocks")).to_contain_text("priority chose")
    expect(tab.page.locator("#blocks")).to_contain_text("wide")


def test_is_it_safe(tab, tmp_path):
    tab.change(page="safe")
    expect(tab.page.locator("#safe-answer")).to_contain_text("Yes. memplan’s plan for residual.json passes the checker")
    offsets = {"x": 2048, "skip": 0, "wide": 2048, "narrow": 9216, "sum": 2048, "y": 0}  # narrow starts inside wide
    tab.choose_file(write_list(tmp_path / "theirs.csv", offsets.items(), "id,offset"), "Upload a plan…")
    expect(tab.page.locator("#safe-answer")).to_contain_text("No. The plan in theirs.csv has 1 fault")
    expect(tab.page.locator("#safe-faults")).to_contain_text("'wide'")
    tab.wait_for("safe-map", "data.some(({ name, x, y }) => name === 'faults' && x[0] === 2.5 && y[0] === 9728)")
    expect(tab.page.locator("#exports")).not_to_contain_text("C header")


def test_advice_is_applied_in_one_click_and_a_dimension_is_sized_to_the_budget(tab, tmp_path):
    tab.change(page="fit", capacity="10KiB")
    tab.button("See what would help").click()
    advice = tab.page.locator("#advice tr", has_text="Move 'wide' to another pool")
    promised = advice.locator(".size").nth(1).inner_text()
    advice.get_by_role("button", name="Apply").click()
    expect(tab.page.locator("#headline .tile", has_text="Peak").locator("strong")).to_have_text(promised)
    tab.go_to("Will it fit?")
    expect(tab.page.locator("#fit-answer")).to_contain_text("for the tensors alone")

    tab.choose_file(write_onnx(tmp_path / "open.onnx", batch="n"))
    tab.page.locator("#sizes input").fill("1")  # which needs 6 KiB
    tab.button("Plan").click()
    tab.button("n", "#sweep").click()
    tab.change(capacity="32KiB")
    tab.button("Plan with 5").click()
    expect(tab.page.locator("#fit-answer")).to_contain_text("with 2.00 KiB")


def test_a_budget_is_read_as_people_write_it_and_a_near_miss_keeps_its_digits(tab):
    tab.change(page="fit")
    tab.type_budget("12K")
    expect(tab.page.locator("#fit-answer")).to_contain_text("It fits, with 0 bytes to spare")
    tab.type_budget("12,287")
    expect(tab.page.locator("#fit-answer")).to_contain_text("the budget is 12,287")
    expect(tab.page.locator("#fit-answer")).to_contain_text("It needs 12,288 bytes")
