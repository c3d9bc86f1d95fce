"""Every page is about the one plan in the headline."""

import re

from playwright.sync_api import expect

from tests.workbench.examples import write_hard_list, write_onnx


def test_a_cancelled_search_stays_through_a_budget_back_and_the_comparison(tab, tmp_path):
    tab.change(page="fit", strategy="skyline", time_limit="600")
    tab.upload(write_hard_list(tmp_path / "hard.csv"))
    tab.button("Cancel and keep the best").click()
    expect(tab.page.locator("#status")).to_contain_text("Cancelled")
    kept = tab.figure("Peak")

    tab.type_budget(str(kept - 1))
    tab.wait_for_frame()  # a missed budget starts no second search, which would take the time limit again
    expect(tab.page.locator("#headline")).to_contain_text("1 B over")
    tab.page.go_back()
    expect(tab.page.locator("#headline")).to_contain_text("Saved by reuse")
    assert tab.figure("Peak") == kept

    tab.go_to("Compare strategies")
    shown = tab.page.locator("#strategy-table tr", has_text="Shown")
    expect(shown.locator(".size")).to_have_attribute("title", f"{kept:,} bytes")
    expect(tab.page.locator("#compare-status")).to_contain_text("search: ")
    tab.button("Cancel", "#compare-status").click()
    tab.button("Start again", "#compare-status").click()
    expect(tab.page.locator("#compare-status .spinner")).to_be_visible()
    tab.button("Cancel", "#compare-status").click()

    expect(tab.button("Start again", "#compare-status")).to_be_visible()
    tab.go_to("Can it be smaller?")
    tab.button("Find savings").click()
    tab.button("Cancel", "#advice").click()
    tab.button("Start again", "#advice").click()
    tab.button("Cancel", "#advice").click()
    tab.wait_for_frame()


def savings(tab):
    """What each row of advice saves, with the peak that it leaves."""
    rows = tab.page.locator("#advice tbody tr").all()
    titles = [row.locator(".size").evaluate_all("(sizes) => sizes.map((size) => size.title)") for row in rows]
    return [tuple(int(re.sub(r"\D", "", title)) for title in row[:2]) for row in titles]


def test_advice_on_an_uploaded_plan_gives_each_change_its_own_saving(tab, tmp_path):
    best = tab.figure("Peak")
    tab.change(page="safe", strategy="naive")
    naive = tab.download("Plan by buffer (CSV)", tmp_path)
    tab.choose_file(naive, "Upload a plan…")
    expect(tab.page.locator("#headline")).to_contain_text("as uploaded")
    tab.change(page="smaller", advise="on")
    tab.wait_for_frame()
    expect(tab.page.locator("#advice")).to_contain_text("Pack with the best strategy")
    packing, *levers = (saved + left for saved, left in savings(tab))
    assert (packing, set(levers)) == (tab.figure("Peak"), {best})


def test_the_answer_allows_for_what_the_rows_below_it_save(tab):
    tab.show("?file=unet.json&page=smaller&strategy=binary&in_place=on")
    tab.wait_for_frame()
    expect(tab.page.locator("#smaller-answer")).to_contain_text("needs 768.00 KiB less")
    tab.go_to("Compare strategies")
    tab.wait_for_frame()
    assert "-" not in "".join(tab.page.locator("#strategy-table td.number").all_inner_texts())


def test_nothing_is_offered_that_is_then_refused(tab, tmp_path):
    tab.show("?file=camera_int8.tflite&page=smaller&capacity=1KiB&extra_work=0")
    tab.wait_for_frame()
    expect(tab.page.locator("#advice")).to_contain_text("What would help")
    expect(tab.page.locator("#advice")).not_to_contain_text("Move")
    tab.change(page="safe")
    tab.upload(write_onnx(tmp_path / "net.onnx"))
    expect(tab.page.locator("#exports")).to_contain_text("Model with this plan")
    tab.change(in_place="on")
    expect(tab.page.locator("#exports")).not_to_contain_text("Model with this plan")


def test_moves_share_one_pool_and_a_tensor_larger_than_every_pool_is_a_proof(tab):
    tab.change(page="smaller", capacity="1KiB")
    for count in (1, 2):
        tab.page.locator("#advice tr", has_text="Move").first.get_by_role("button").click()
        expect(tab.page.locator("#options summary")).to_have_text("Options (2)")
        tab.wait_for_frame()
        assert [line.partition("=")[2] for line in tab.query["pins"].splitlines()] == ["slow"] * count
    tab.change(page="fit", capacity=None, pins=None, pools="near=7KiB\nfar=7KiB")
    expect(tab.page.locator("#fit-answer")).to_contain_text("no split into the pools fits")
    expect(tab.page.locator("#fit-limits")).to_contain_text(" over")
