"""How quickly the dashboard answers on a huge plan, and what a huge upload costs. Needs Chromium, and Linux."""

import random
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save
from playwright.sync_api import expect

import engine
from tests.browser.driver import Dashboard, chromium, serving

_ROUNDS = 5
_CHARTS = ("map", "minimap", "gantt", "heatmap")
_UPLOAD_BYTES = 500 * 10**6
_VIEWPORT = {"width": 1280, "height": 800}

Timings = dict[str, list[float]]


@contextmanager
def _timed(timings: Timings, name: str, dashboard: Dashboard) -> Iterator[None]:
    started = time.perf_counter()
    yield
    dashboard.page.evaluate("() => new Promise(requestAnimationFrame)")
    timings[name].append(time.perf_counter() - started)


def _first_chart(dashboard: Dashboard, file: Path, timings: Timings) -> None:
    """A new upload is read and planned anew. The engine's own time for that is measured apart, and taken off."""
    started = time.perf_counter()
    engine.plan(engine.load(file))
    planning = time.perf_counter() - started
    dashboard.open()
    with _timed(timings, "choosing the file to the first chart", dashboard):
        dashboard.choose_file(file)
        dashboard.wait_for("map", "layout.images?.length")
    timings["plan ready to the first chart"].append(timings["choosing the file to the first chart"][-1] - planning)
    expect(dashboard.page.locator("#status")).to_be_empty()
    dashboard.wait_for("gantt", "layout.images?.length")
    dashboard.page.wait_for_timeout(1000)


def _interactions(dashboard: Dashboard, chance: random.Random, timings: Timings) -> None:
    page = dashboard.page
    steps, top = dashboard.read("map", "[layout.xaxis.range[1], layout.yaxis.range[1]]")
    left = chance.uniform(0.02, 0.6) * steps

    def measure(name: str, act: Callable[[], None]) -> None:
        with ExitStack() as others:
            others.enter_context(dashboard.redrawing(*_CHARTS[1:]))
            dashboard.read("map", "layout.meta.stale = true")
            with _timed(timings, f"{name}: all charts", dashboard):
                with _timed(timings, f"{name}: the map", dashboard):
                    act()
                    dashboard.wait_for("map", "!layout.meta.stale")
                others.close()
        page.wait_for_timeout(1000)

    place = dashboard.pixel("map", left, top * 0.02)
    measure("selection", lambda: page.mouse.click(*place))
    dashboard.start_drag("map", (left, top * 0.01), (left + steps / 4, top * 0.4))
    measure("zoom in", page.mouse.up)
    measure("zoom out", lambda: page.keyboard.press("0"))

    header = page.locator("#table-grid .ag-header-cell[col-id=size]")
    header.scroll_into_view_if_needed()
    first = "document.querySelector('#table-grid [row-index=\"0\"] [col-id=id]')?.textContent"
    before, box = page.evaluate(first), header.bounding_box()
    assert box is not None
    with _timed(timings, "sort", dashboard):
        page.mouse.click(box["x"] + box["width"] - 20, box["y"] + 10)
        page.wait_for_function(f"before => {first} && {first} !== before", arg=before)


def response_times(file: Path) -> dict[str, float]:
    """Median seconds from each action to the painted frame that answers it."""
    timings: Timings = defaultdict(list)
    chance = random.Random(0)
    with serving() as server, chromium() as browser:
        dashboard = Dashboard(browser.new_context(viewport=_VIEWPORT), server.url)
        _first_chart(dashboard, file, defaultdict(list))  # loads the kernels
        for _ in range(_ROUNDS):
            _first_chart(dashboard, file, timings)
            _interactions(dashboard, chance, timings)
    return {name: statistics.median(seconds) for name, seconds in timings.items()}


def _write_model(path: Path, weight_bytes: int) -> Path:
    weights = numpy_helper.from_array(np.ones((1000, weight_bytes // 4000), np.float32), "w")
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 1000])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, weight_bytes // 4000])
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "large", [x], [y], [weights])
    save(helper.make_model(graph), path)
    return path


def _peak_memory(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))


_WATCH_PAGE = """() => {
    window.watched = { longest: 0, progress: new Set() };
    let last = performance.now();
    setInterval(() => {
        watched.longest = Math.max(watched.longest, performance.now() - last);
        last = performance.now();
        watched.progress.add(document.getElementById("notice-progress").value);
    }, 10);
}"""


def upload_cost() -> dict[str, float]:
    """What uploading and planning an ONNX model of 500 MB takes."""
    with tempfile.TemporaryDirectory() as folder, serving() as server, chromium() as browser:
        dashboard = Dashboard(browser.new_context(viewport=_VIEWPORT), server.url)
        dashboard.open()
        dashboard.upload(_write_model(Path(folder, "small.onnx"), 4000))  # imports the reader
        large, before = _write_model(Path(folder, "large.onnx"), _UPLOAD_BYTES), _peak_memory(server.pid)
        dashboard.page.evaluate(_WATCH_PAGE)
        started = time.perf_counter()
        dashboard.upload(large)
        return {
            "seconds to the plan": time.perf_counter() - started,
            "longest pause of the page, in seconds": dashboard.page.evaluate("watched.longest") / 1000,
            "values that the progress bar showed": dashboard.page.evaluate("watched.progress.size"),
            "growth of the server's peak memory, in MiB": (_peak_memory(server.pid) - before) / 2**20,
        }
