"""Retakes the manual's screenshots. From the project's folder: python -m docs.images.retake"""

import tempfile
from pathlib import Path
from urllib.parse import urlencode

import engine
from tests.browser.driver import Dashboard, chromium, serving
from workbench.dashboard.session.files import DEFAULT_SAMPLE, SAMPLE_QUERIES, samples

FOLDER = Path(__file__).parent
_CAMERA = f"file={DEFAULT_SAMPLE}&ram=64KiB"
_DECODER = urlencode({"file": "decoder.onnx", **SAMPLE_QUERIES["decoder.onnx"]})
SHOTS = {  # the query, and the first and last card to show; without cards, the first screen
    "fit": (f"{_CAMERA}&page=fit", None),
    "shrink": (f"{_CAMERA}&page=smaller", ("#smaller-answer", "#regions")),
    "workbench": (f"file={DEFAULT_SAMPLE}&kernels=esp32s3&buffer=block1/pointwise&step=3", None),
    "context": (_DECODER, ("#fit-answer", "#growth")),
    "reuse": ("file=transformer.json&strategy=priority", ("#gantt", "#heatmap")),
    "why": (f"file={DEFAULT_SAMPLE}&kernels=esp32s3&page=why", ("#why-answer", "#why-costs")),
    "smaller": ("file=transformer.json&page=smaller&strategy=priority&right=best", ("#smaller-answer", "#right-map")),
}


def save(dashboard: Dashboard, name: str, between: tuple[str, str] | None) -> None:
    page, area = dashboard.page, {}
    dashboard.wait_for_frame()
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
        dashboard = Dashboard(browser.new_context(viewport={"width": 1280, "height": 840}), server.url)
        dashboard.open()
        dashboard.wait_for("fit-curve")
        for name, (query, between) in SHOTS.items():
            dashboard.show(f"?{query}")
            save(dashboard, name, between)
        dashboard.page.emulate_media(color_scheme="dark")
        dashboard.show("?file=unet.json&page=safe")
        dashboard.choose_file(damaged_plan(Path(scratch)), "Upload a plan…")
        dashboard.page.locator("#safe-faults table").wait_for()
        save(dashboard, "safe", ("#safe-answer", "#safe-faults"))


if __name__ == "__main__":
    main()
