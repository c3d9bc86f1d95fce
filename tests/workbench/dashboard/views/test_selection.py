"""The selection stays in view, and has a label."""

import operator

import pytest

import engine
from tests.workbench.examples import planned_list, residual_scene, scene_of
from workbench.dashboard.charts.gantt import gantt
from workbench.dashboard.charts.memory_map import memory_map
from workbench.dashboard.report import render
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.files import samples
from workbench.dashboard.views import details

CHAIN = [(f"b{step}", step, step + 2, 1000 + step) for step in range(700)]


def test_the_zoom_follows_a_buffer_that_another_strategy_has_moved(tmp_path):
    naive, greedy = (planned_list(tmp_path, CHAIN, strategy=name) for name in ("naive", "greedy"))
    zoom = {key: text or "" for key, text in scene_of(greedy).framing(400).items()} | {"bytes": "0~2900"}
    assert scene_of(greedy, zoom=zoom, buffer="b400").following() == {}
    lost = scene_of(naive, zoom=zoom, buffer="b400")
    assert 400 not in lost.visible.buffer
    assert memory_map(lost)["layout"]["annotations"][0]["text"] == "↑ b400"
    followed = scene_of(naive, zoom=zoom | lost.following(), buffer="b400")
    assert 400 in followed.visible.buffer
    assert (followed.steps, followed.bytes.length, followed.following()) == (lost.steps, lost.bytes.length, {})


@pytest.mark.parametrize("window", ["390", "1366"])
@pytest.mark.parametrize("steps", ["", "0~300"])
def test_the_selected_row_has_a_label_however_thin_it_is(tmp_path, steps, window):
    plan = planned_list(tmp_path, [*CHAIN, ("tiny", 0, 700, 1)])
    scene = scene_of(plan, {"window": window}, {"steps": steps}, buffer="tiny")
    assert gantt(scene)["layout"]["annotations"][0]["text"].startswith("tiny · 1 B at")
    assert memory_map(scene)["layout"]["annotations"][0]["text"] == "tiny"


def test_a_new_selection_paints_no_new_picture(tmp_path):
    first = scene_of(planned_list(tmp_path, CHAIN))
    pictures = [
        [draw(scene)["layout"]["images"][0]["source"] for draw in (memory_map, gantt)]
        for scene in (first, Scene.of(first.current, {"buffer": "b7"}))
    ]
    assert all(map(operator.is_, *pictures))


def test_selecting_what_a_filter_and_the_zoom_hide_lifts_both():
    plan = engine.plan(engine.load(samples()["batches.json"].path))
    changes = scene_of(plan, {"batch": "batch1"}, {"steps": "0~2"}).select("b4")
    assert changes["batch"] is None
    shown = scene_of(plan, zoom={"steps": changes["steps"]}, buffer="b4")
    assert shown.selected in shown.visible.buffer


def test_the_panel_says_where_a_selection_has_gone():
    plan = engine.plan(engine.load(samples()["batches.json"].path))
    assert "b4 lies outside the filters" in render(details.details(scene_of(plan, {"batch": "batch1"}, buffer="b4")))
    assert "gone has no bytes in this plan" in render(details.details(residual_scene(buffer="gone")))
    assert residual_scene(buffer="gone").following() == {}
