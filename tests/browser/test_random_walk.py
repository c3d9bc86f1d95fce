"""Whatever the user does, no two pages, nor a page and an export, give different figures."""

import csv
import io
import random
import re

from tests.workbench.examples import write_hard_list, write_list, write_onnx, write_residual
from workbench.dashboard.session.query import request_in
from workbench.dashboard.views.frame import PAGES

STEPS = 40
SAMPLES = ("branches.json", "batches.json", "unet.json", "camera_int8.tflite", "above_the_bound.csv")

# One call reads everything, so that no frame can come between two figures.
READ_PAGE = """() => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    const tile = all("#headline .tile").find((tile) => tile.textContent.startsWith("Peak"));
    const shownRow = all("#strategy-table tr").find((row) => row.textContent.endsWith("Shown"));
    return tile && {
        plan: drawn.plan,
        model: document.querySelector("#model strong").textContent,
        headline: all("#headline .tile").map((each) => each.innerText.replace(/\\s+/g, " ")),
        peak: tile.querySelector("small").textContent,
        inComparison: shownRow?.querySelector(".size").title,
        arena: document.querySelector("#ram .declaration code")?.textContent.match(/\\[(\\d+)/)[1],
        verdicts: all("#fit-answer h2, #safe-answer h2").map((answer) => answer.textContent),
        exported: all("[data-export]:not(#notice-force, #shrunk *, #strategy-table tr:not(.shown) *)")
            .map(({ dataset }) => dataset.export.split("/")[0]),
        gridded: all("[data-rows]").map((grid) => grid.dataset.rows.split("/")[0]),
    };
}"""
CHARTS_ARE_CURRENT = """() => [...document.querySelectorAll("#map, #gantt, #curve, #fit-curve, #safe-map")]
    .every((chart) => chart.querySelector(".js-plotly-plot")?.layout?.meta?.plan === drawn.plan)"""


def number(text):
    return int(re.match(r"[\d,]+", text)[0].replace(",", ""))


def hold_together(tab, seen):
    """`seen` has the headline that each request last ended with."""
    tab.wait_for_frame("working", "final")
    tab.page.wait_for_function(CHARTS_ARE_CURRENT)
    is_final = tab.page.evaluate("pageState.frame") == "final"
    page = tab.page.evaluate(READ_PAGE)
    if page is None:
        return False
    peak, headline = number(page["peak"]), " ".join(page["headline"])
    assert {*page["exported"], *page["gridded"]} == {page["plan"]}
    assert number(page["inComparison"] or page["peak"]) == peak
    assert not page["arena"] or f"{int(page['arena']):,} bytes" in page["headline"][0]
    for verdict in page["verdicts"]:
        assert ("does not fit" in verdict) <= ("Does not fit" in headline), verdict
        assert ("It fits" in verdict) <= ("Fits" in headline), verdict
        assert ("passes the checker" in verdict) <= ("Safe" in headline), verdict
        assert verdict.startswith("No. ") <= ("fault" in headline), verdict
    exported = tab.page.request.get(f"{tab.url}api/export/{page['plan']}/buffers").text()
    rows = [row for row in csv.DictReader(io.StringIO(exported)) if row["space"] == "main" and row["offset"]]
    assert "fault" in headline or max(int(row["offset"]) + int(row["size"]) for row in rows) == peak
    if is_final:
        assert seen.setdefault(frozenset(request_in(tab.query).items()), headline) == headline
    return True


def test_a_seeded_walk(tab, tmp_path):
    chance, seen = random.Random(1), {}
    (tmp_path / "cut.json").write_text("{")
    files = [write_residual(tmp_path), write_onnx(tmp_path / "net.onnx"), tmp_path / "cut.json"]
    hard, plan = write_hard_list(tmp_path / "hard.csv"), write_list(tmp_path / "plan.csv", [("x", 0)], "id,offset")
    first_entry = tab.page.evaluate("navigation.currentEntry.key")

    def upload(path):
        with tab.page.expect_response(re.compile("api/frame.*")), tab.page.expect_response(re.compile("api/upload")):
            tab.drop(path) if path.suffix == ".csv" else tab.choose_file(path)

    def search_and_cancel():
        tab.change(page="fit", strategy="skyline", time_limit="600")
        tab.upload(hard)
        hold_together(tab, seen)
        tab.button("Cancel and keep the best").click()
        tab.wait_for_frame()
        hold_together(tab, seen)
        tab.change(ram="1KiB", page="why")
        hold_together(tab, seen)
        tab.change(file=chance.choice(SAMPLES), time_limit=None)

    def back():
        if tab.page.evaluate("navigation.currentEntry.key") != first_entry:
            tab.page.go_back()

    def choose_filter():
        for field in tab.page.locator("#filters select").all()[-1:]:
            field.select_option(index=chance.randrange(field.locator("option").count()))

    often = [
        lambda: tab.change(page=chance.choice(list(PAGES))),
        lambda: tab.change(page=chance.choice(list(PAGES))),
        lambda: tab.change(file=chance.choice(SAMPLES)),
        lambda: upload(chance.choice(files)),
        lambda: tab.change(strategy=chance.choice(["naive", "max", "priority", "best"])),
        lambda: tab.change(**{chance.choice(["in_place", "reorder"]): chance.choice(["on", None])}),
        lambda: tab.type_budget(chance.choice(["", "13KiB", "1MiB", "plenty"])),
        lambda: tab.change(kernels=chance.choice([None, "esp32s3"])),
        choose_filter,
        back,
    ]
    once = [
        search_and_cancel,
        lambda: tab.change(file="camera_int8.tflite", page="fit"),
        tab.page.reload,
        lambda: (tab.change(page="safe"), upload(plan)),
    ]
    walk = [*once, *chance.choices(often, k=STEPS)]
    chance.shuffle(walk)
    plans_held = 0
    for act in walk:
        act()
        plans_held += hold_together(tab, seen)
    assert plans_held > STEPS / 2
