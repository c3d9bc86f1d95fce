"""Reuse is buffers that use the same bytes. Neighbours in one band are none."""

import numpy as np
import pytest

import engine
from tests.workbench.examples import planned_list, scene_of
from workbench.dashboard.charts.heatmap import heatmap, lesson, reuse_in
from workbench.dashboard.session.files import samples


def test_a_plan_without_reuse_is_said_to_have_none():
    scene = scene_of(engine.plan(engine.load(samples()["unet.json"].path), engine.Options(strategy="naive")))
    assert lesson(scene).startswith("No byte is reused.")
    assert "reused most" not in lesson(scene)
    assert heatmap(scene)["data"][0]["customdata"][..., 1].max() == 1


def test_a_buffer_with_gaps_does_not_reuse_itself(tmp_path):
    plan = planned_list(tmp_path, [("a", 0, 6, 100, "2-3 3-4@10:30")], "id,lower,upper,size,gaps")
    assert lesson(scene_of(plan)).startswith("No byte is reused.")


def test_only_what_is_in_view_counts(tmp_path):
    plan = planned_list(tmp_path, [("a", 0, 2, 64), ("b", 2, 4, 64), ("c", 4, 6, 64)])
    assert "3 buffers use the same bytes" in lesson(scene_of(plan))
    assert lesson(scene_of(plan, zoom={"steps": "0~2"})).startswith("No byte is reused in this view.")


@pytest.mark.parametrize("strategy", ["naive", "greedy", "binary"])
def test_each_band_has_the_most_users_of_any_of_its_bytes(tmp_path, strategy):
    chance = np.random.default_rng(1)
    rows = [(step, step, step + chance.integers(1, 30), chance.integers(1, 99)) for step in range(200)]
    scene = scene_of(planned_list(tmp_path, rows, strategy=strategy))
    users, reuse = np.zeros(2 * scene.space.peak, int), reuse_in(scene)
    for offset, size in zip(scene.space.offset, scene.space.size, strict=True):
        users[offset : offset + size] += 1
    for band, counted in zip(reuse.bands, reuse.sharers, strict=True):
        assert band.is_nested or counted == users[band.start : band.stop].max()
