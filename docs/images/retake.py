"""Retakes the manual's screenshots. From the project's folder: python -m docs.images.retake"""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

import engine
from tests.browser.driver import Dashboard, chromium, serving
from workbench.files import samples

FOLDER = Path(__file__).parent
SHOTS = {  # the query, what to wait for, and the first and last card to show; without cards, the first screen
    "workbench": ("file=unet.json&buffer=down1.relu2.out&step=37", ".graph", None),
    "reuse": ("file=transformer.json&strategy=priority", "#heatmap .hm", ("#gantt", "#heatmap")),
    "fit": ("file=mobilenet_v2.json&page=fit&capacity=1400KiB", "#advice table", ("#fit-answer", "#fit-curve")),
    "why": ("file=unet.json&page=why&strategy=binary", "#alive-grid .ag-cell", ("#why-answer", "#alive-grid")),
    "smaller": (
        "file=transformer.json&page=smaller&strategy=priority&right=best",
        "#moved-grid .ag-cell",
        ("#smaller-answer", "#right-map"),
    ),
}


def save(dashboard: Dashboard, name: str, between: tuple[str, str] | None) -> None:
    page, area = dashboard.page, {}
    expect(page.locator(".spinner")).to_have_count(0)
    page.wait_for_timeout(3000)  # for the charts to finish painting
    if between:
        edges = "(element) => (element.closest('.card') ?? element).getBoundingClientRect().toJSON()"
        top, bottom = (page.locator(selector).evaluate(edges) for selector in between)
        width = max(top["right"], bottom["right"])
        clip = {"x": 10, "y": top["top"] - 10, "width": width, "height": bottom["bottom"] - top["top"] + 20}
        area = {"full_page": True, "clip": clip}
    page.screenshot(path=FOLDER / f"{name}.png", **area)


def damaged_plan(folder: Path) -> Path:
    """A plan of the U-Net in which one skip connection has been moved onto its neighbours."""
    buffers = engine.buffer_table(engine.plan(engine.load(samples()["unet.json"].path)))
    offsets = buffers[buffers["space"] == "main"].set_index("id")["offset"]
    offsets["down1.relu2.out"] = 3 * 2**19
    offsets.to_csv(folder / "damaged.csv")
    return folder / "damaged.csv"


def main() -> None:
    with serving() as server, chromium() as browser, tempfile.TemporaryDirectory() as scratch:
        dashboard = Dashboard(browser.new_context(viewport={"width": 1280, "height": 920}), server.url)
        for name, (query, ready, between) in SHOTS.items():
            dashboard.open(f"?{query}")
            dashboard.page.locator(ready).first.wait_for()
            save(dashboard, name, between)
        dashboard.page.emulate_media(color_scheme="dark")
        dashboard.open("?file=unet.json&page=safe")
        dashboard.choose_file(damaged_plan(Path(scratch)), "Upload a plan…")
        dashboard.page.locator("#safe-faults table").wait_for()
        save(dashboard, "safe", ("#safe-answer", "#safe-faults table"))


if __name__ == "__main__":
    main()
