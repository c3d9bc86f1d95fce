"""Comparing strategies and plans of one's own."""

import re

from playwright.sync_api import expect

import engine
from engine import Options
from tests.browser.driver import PHONE
from tests.workbench.examples import RESIDUAL
from workbench.cli import main
from workbench.dashboard.session.files import samples


def row_of(tab, title):
    return tab.page.locator("#strategy-table tr", has=tab.page.locator("strong").get_by_text(title, exact=True))


def add(tab, text):
    tab.page.get_by_label("Your priority").fill(text)
    tab.page.keyboard.press("Enter")


def test_a_typed_priority_is_compared_with_binary_and_max_and_exported(tab, tmp_path):
    path = samples()["transformer.json"].path
    plans = {name: engine.plan(engine.load(path), Options(strategy=name)) for name in ("size * life", "binary", "max")}
    tab.show("?file=transformer.json")
    tab.go_to("Compare strategies")
    add(tab, "size * life")
    for name, plan in plans.items():
        expect(row_of(tab, name).locator(".size").first).to_have_attribute("title", f"{plan.peak:,} bytes")
    for name in ("binary", "max"):
        row_of(tab, name).get_by_role("button", name="Left").click()
        expect(tab.page.locator("#moved-grid")).to_contain_text(f"Offset by {name}")
        expect(tab.page.locator("#moved-grid")).to_contain_text("Offset by size * life")
        expect(tab.page.locator("#blocks")).to_contain_text(f"blocks by {name}")

    tab.page.reload()
    tab.wait_for_frame()
    expect(tab.page.get_by_label("Right", exact=True)).to_have_value("size * life")
    saved = tab.save(row_of(tab, "size * life").get_by_role("button", name="CSV"), tmp_path)
    assert saved.read_text() == engine.buffers_csv(plans["size * life"]) != engine.buffers_csv(plans["binary"])
    assert main(["check", str(path), str(saved)]) == 0
    assert "<strong>size * life</strong>" in tab.download("Report (HTML)", tmp_path).read_text()


def test_a_bad_priority_stays_in_its_field_until_it_is_mended(tab):
    tab.change(page="compare")
    tab.button("-lower", "#priority-examples").click()
    add(tab, "size * lief")
    expect(tab.page.locator("#priority-mistakes")).to_contain_text("did you mean 'life'")
    expect(tab.page.get_by_label("Your priority")).to_have_value("size * lief")
    add(tab, "size / life")
    expect(row_of(tab, "size / life")).to_contain_text("KiB")
    assert tab.query["priorities"] == "-lower\nsize / life"
    tab.button("Remove -lower").click()
    expect(row_of(tab, "-lower")).to_have_count(0)


def test_several_plans_join_at_once_and_fit_a_phone(tab, tmp_path):
    paths = [tmp_path / name / "a plan with a long name.csv" for name in ("naive", "greedy")]
    for path in paths:
        path.parent.mkdir()
        path.write_text(engine.buffers_csv(engine.plan(engine.load(RESIDUAL), Options(strategy=path.parent.name))))
    tab.change(page="compare")
    tab.choose_file(paths, "Add plans…")
    expect(row_of(tab, f"{paths[0].name} (2)")).to_contain_text("optimal")
    row_of(tab, paths[0].name).get_by_role("button", name="Show").click()
    expect(tab.page.locator("#headline")).to_contain_text(re.compile("as uploaded in a plan"))
    tab.page.set_viewport_size(PHONE)
    assert tab.page.locator(".strategies").evaluate("(box) => box.scrollWidth <= box.clientWidth")


def test_an_old_link_opens_the_maps_and_its_tab_still_leads_away(tab):
    tab.show("?file=unet.json&page=smaller&left=binary&right=max")
    expect(tab.button("Compare strategies", "nav")).to_have_attribute("aria-current", "page")
    expect(tab.page.get_by_label("Left", exact=True)).to_have_value("binary")
    tab.go_to("Can it be smaller?")
