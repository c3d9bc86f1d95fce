"""Retakes the manual's screenshots. From the project's folder: python -m docs.images.retake"""

import tempfile
from base64 import b64encode
from pathlib import Path
from urllib.parse import urlencode

import engine
from tests.browser.driver import Dashboard, chromium, serving
from workbench.dashboard.session.files import DEFAULT_SAMPLE, SAMPLE_QUERIES, samples

FOLDER = Path(__file__).parent
_CAMERA = f"file={DEFAULT_SAMPLE}&ram=64KiB"
_DECODER = urlencode({"file": "decoder.onnx", **SAMPLE_QUERIES["decoder.onnx"]})
_PRIORITIES = "file=transformer.json&page=compare&priorities=size+*+life"
SHOTS = {  # the query, and the first and last card to show; without cards, the first screen
    "fit": (f"{_CAMERA}&page=fit", None),
    "shrink": (f"{_CAMERA}&page=smaller", ("#smaller-answer", "#regions")),
    "workbench": (f"file={DEFAULT_SAMPLE}&kernels=esp32s3&buffer=block1/pointwise&step=3", None),
    "context": (_DECODER, ("#fit-answer", "#growth")),
    "why": (f"file={DEFAULT_SAMPLE}&kernels=esp32s3&page=why", ("#why-answer", "#why-costs")),
    "rings": (f"file={DEFAULT_SAMPLE}&runtime=compiled", ("#map", "#gantt")),
    "compare": (f"{_PRIORITIES}&strategy=priority&right=size+*+life", ("#compare-answer", "#right-map")),
}
_WINDOW = {"width": 1280, "height": 840}
_PAINTING = 3000  # milliseconds for the charts to finish
_SHEET = """<main style="display: flex; flex-wrap: wrap; gap: 12px; width: 1240px; padding: 10px; background: #f4f6fa">
    <img src="data:image/png;base64,{}">
    <img src="data:image/png;base64,{}">
    <img src="data:image/png;base64,{}" style="width: 100%; height: 450px; object-fit: cover; object-position: top">
</main>"""


def photograph(dashboard: Dashboard, between: tuple[str, str] | None) -> bytes:
    page, area = dashboard.page, {}
    dashboard.wait_for_frame()
    page.wait_for_timeout(_PAINTING)
    if between:
        edges = "(element) => (element.closest('.card') ?? element).getBoundingClientRect().toJSON()"
        top, bottom = (page.locator(selector).evaluate(edges) for selector in between)
        width = max(top["right"], bottom["right"])
        clip = {"x": 10, "y": top["top"] - 10, "width": width, "height": bottom["bottom"] - top["top"] + 20}
        area = {"full_page": True, "clip": clip}
    return page.screenshot(**area)


def overview(dashboard: Dashboard) -> bytes:
    """Three cards of the dashboard in one picture: lifetimes and reuse, above the maps of two strategies."""
    page, query = dashboard.page, "?file=transformer.json&strategy=priority"
    page.set_viewport_size(_WINDOW | {"width": 1002})  # the server fits a chart's labels to the window
    dashboard.show(query)
    dashboard.wait_for("heatmap")
    page.add_style_tag(content=".card:has(#gantt, #heatmap) { width: 614px; height: 465px }")
    cards = [_card(dashboard, "#gantt"), _card(dashboard, "#heatmap")]
    page.set_viewport_size(_WINDOW)
    dashboard.show(f"{query}&page=compare&right=best")
    dashboard.wait_for("right-map")
    cards.append(_card(dashboard, "#right-map"))
    sheet = page.context.new_page()
    sheet.set_content(_SHEET.format(*(b64encode(card).decode() for card in cards)))
    return sheet.locator("main").screenshot()


def _card(dashboard: Dashboard, chart: str) -> bytes:
    dashboard.page.wait_for_timeout(_PAINTING)
    return dashboard.page.locator(f".card:has({chart})").screenshot()


def damaged_plan(folder: Path) -> Path:
    """A plan of the U-Net in which one skip connection has been moved onto its neighbours."""
    buffers = engine.buffer_table(engine.plan(engine.load(samples()["unet.json"].path)))
    offsets = buffers[buffers["space"] == "main"].set_index("id")["offset"]
    offsets["down1.relu2.out"] = 3 * 2**19
    offsets.to_csv(folder / "damaged.csv")
    return folder / "damaged.csv"


def main() -> None:
    with serving() as server, chromium() as browser, tempfile.TemporaryDirectory() as scratch:
        dashboard = Dashboard(browser.new_context(viewport=_WINDOW), server.url)
        dashboard.open()
        dashboard.wait_for("fit-curve")
        for name, (query, between) in SHOTS.items():
            dashboard.show(f"?{query}")
            (FOLDER / f"{name}.png").write_bytes(photograph(dashboard, between))
        (FOLDER / "overview.png").write_bytes(overview(dashboard))
        dashboard.page.emulate_media(color_scheme="dark")
        dashboard.show("?file=unet.json&page=safe")
        dashboard.choose_file(damaged_plan(Path(scratch)), "Upload a plan…")
        dashboard.page.locator("#safe-faults table").wait_for()
        (FOLDER / "safe.png").write_bytes(photograph(dashboard, ("#safe-answer", "#safe-faults")))


if __name__ == "__main__":
    main()
