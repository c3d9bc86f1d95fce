import base64
import io

import numpy as np
import plotly.graph_objects as go
import pytest
from PIL import Image, ImageColor

from engine.analysis.usage import Usage
from tests.graphs import graph, node, planned
from tests.workbench.examples import MARKUP, WITH_MARKUP, planned_list, residual_scene, scene_of
from workbench.dashboard.charts.boxes import MAX_BARS
from workbench.dashboard.charts.curve import thinned, usage_curve
from workbench.dashboard.charts.gantt import gantt, gantt_rows
from workbench.dashboard.charts.heatmap import lesson, reuse_in
from workbench.dashboard.charts.memory_map import memory_map
from workbench.dashboard.charts.pointer import pointed_at
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.query import Span


def rectangles(figure):
    bars = [trace for trace in go.Figure(figure).data if trace.type == "bar"]
    return {
        (left, left + length, middle - height / 2, height)
        for bar in bars
        for left, length, middle, height in zip(bar.base, bar.x, bar.y, bar.width, strict=True)
    }


def test_the_map_draws_each_buffer_at_its_steps_and_address():
    scene = residual_scene()
    rows = scene.space.buffers[["lower", "upper", "offset", "size"]]
    assert rectangles(memory_map(scene)) == set(rows.itertuples(index=False, name=None))


def test_a_gap_is_cut_out_of_its_buffer(tmp_path):
    plan = planned_list(tmp_path, [("a", 0, 6, 100, "2-3 3-4@10:30")], "id,lower,upper,size,gaps")
    assert rectangles(memory_map(scene_of(plan))) == {(0, 2, 0, 100), (3, 4, 10, 20), (4, 6, 0, 100)}


def test_many_buffers_become_a_picture_until_zoomed_in(tmp_path):
    rows = [(f"b{step}", step, step + 1, 50 if step < MAX_BARS else 100) for step in range(2 * MAX_BARS)]
    plan = planned_list(tmp_path, rows)
    scene = scene_of(plan)
    (image,) = go.Figure(memory_map(scene)).layout.images
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(image.source.partition(",")[2]))))
    height, width, _ = pixels.shape
    assert pixels[height // 4, width // 4, 3] == 0  # above the small ones
    assert tuple(pixels[height // 4, -width // 4]) == (*ImageColor.getrgb(scene.colouring.colours[-1]), 255)

    zoomed = memory_map(scene_of(plan, zoom={"steps": "10~20"}))
    assert (len(zoomed["layout"]["images"]), len(rectangles(zoomed))) == (0, 10)


@pytest.mark.parametrize(
    ("chart", "x", "y", "changes"),
    [
        ("map", 1.5, 4000, {"buffer": "wide", "step": "1"}),
        ("map", 4.5, 9000, {"buffer": None, "step": "4"}),
        ("gantt", 2.5, -2.5, {"buffer": "wide", "step": "2"}),
        ("heatmap", 2.5, 0.5, {"buffer": "wide", "step": "2"}),
        ("curve", 99, 0, {"buffer": None, "step": "4"}),
    ],
)
def test_a_click_selects_what_is_drawn_there(chart, x, y, changes):
    assert pointed_at(residual_scene(), chart, x, y)["changes"] == changes


def test_each_stream_has_a_lane():
    nodes = [node("p", "", "a"), node("r", "", "b", stream=1), node("q", "a", "c"), node("s", "b", stream=1)]
    scene = scene_of(planned(graph(nodes, outputs="c", target="generic", a=64, b=64, c=64)))
    assert gantt_rows(scene).lanes == {0: Span(-2, 0), 1: Span(-3, -2)}
    assert go.Figure(gantt(scene)).layout.yaxis.ticktext == ("stream 0", "stream 1")


def test_the_heatmap_gives_the_share_of_each_block_that_is_in_use(tmp_path):
    rows = [("a", 0, 1, 1024), ("b", 0, 4, 1024), ("c", 2, 3, 256)]
    scene = scene_of(planned_list(tmp_path, rows, strategy="max"))
    reuse = reuse_in(scene)
    assert reuse.fullness.tolist() == [[1, 0, 0.25, 0], [1, 1, 1, 1]]
    assert reuse.sharers.tolist() == [2, 1]
    assert lesson(scene) == (
        "Block 1 works hardest, 100% full on average. "
        "Block 0 is reused most: 2 buffers use the same bytes. Block 0 stands 69% idle."
    )


def test_address_bands_account_for_every_byte_at_every_step(tmp_path):
    chance = np.random.default_rng(0)
    rows = [
        (n, step, step + chance.integers(1, 90), chance.integers(1, 999)) for n, step in enumerate(range(0, 999, 9))
    ]
    reuse = reuse_in(scene_of(planned_list(tmp_path, rows)))
    heights = np.array([band.stop - band.start for band in reuse.bands])
    assert heights @ reuse.fullness @ np.diff(reuse.edges) == pytest.approx(sum((b - a) * s for _, a, b, s in rows))


def test_thinning_the_curve_keeps_its_peak():
    used = np.zeros(100_001, np.int64)
    used[54_321] = 7
    steps, thin = thinned(Usage(np.arange(100_001), used), Span(0, 100_000))
    assert len(steps) < 1000
    assert thin.max() == 7


def test_the_budget_is_a_line_unless_it_would_flatten_the_chart():
    near, far = (go.Figure(memory_map(residual_scene(capacity=capacity))).layout for capacity in (16384, 2**30))
    assert 16384 in [shape.y0 for shape in near.shapes]
    assert far.yaxis.range[1] < 16384
    assert far.annotations[-1].text == "↑ budget 1.00 GiB"


@pytest.mark.parametrize("draw", [memory_map, gantt, usage_curve])
def test_names_are_no_markup(draw):
    figure = draw(Scene(CurrentPlan.of(planned(WITH_MARKUP)), is_offline=True))
    assert "&lt;a href" in str(figure)
    assert MARKUP[:7] not in str(figure)
