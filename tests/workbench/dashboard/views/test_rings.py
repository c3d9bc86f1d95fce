"""Compiled code: every view says the same of rings, of outputs that overwrite inputs, and of scratch."""

import math

import pytest

import engine
from engine.facade import exact_size, format_size
from tests.workbench.examples import scene_of
from workbench.dashboard.charts.gantt import gantt
from workbench.dashboard.charts.memory_map import memory_map
from workbench.dashboard.charts.tooltips import describe
from workbench.dashboard.indexes.costs import costs_by_part
from workbench.dashboard.indexes.search import search
from workbench.dashboard.report import render
from workbench.dashboard.session.files import DEFAULT_SAMPLE, samples
from workbench.dashboard.views import details, explore, why


def compiled(path, **options):
    return engine.plan(engine.load(path), engine.Options(runtime="compiled", keep_channels=True, **options))


@pytest.fixture(scope="module", params=[False, True], ids=["whole input", "input by rows"])
def plan(request):
    return compiled(samples()[DEFAULT_SAMPLE].path, input_by_rows=request.param)


def of_kind(scene, kind):
    return {name: buffer for buffer, name in enumerate(scene.space.ids) if kind in scene.space.kinds[buffer]}


def marks(figure, name):
    (trace,) = (trace for trace in figure["data"] if trace.get("name") == name)
    edges = zip(trace["base"], trace["x"], trace["y"], trace["width"], strict=True)
    return {(left, left + length, middle - high / 2, middle + high / 2) for left, length, middle, high in edges}


def check_rings(plan):
    scene, in_file = scene_of(plan), plan.model.content.tensors
    rings, index = of_kind(scene, "ring"), scene.index
    assert marks(memory_map(scene), "rings") == {scene.space.extent(buffer) for buffer in rings.values()}
    assert set(rings) <= {match.name for match in search(index, "ring")}
    for name, buffer in rings.items():
        rows, whole = in_file[name].shape[1], math.prod(in_file[name].shape)
        selected = scene_of(plan, buffer=name)
        for text in (
            " ".join(describe(scene, [buffer])[0]),
            render(details.details(selected)),
            gantt(selected)["layout"]["annotations"][0]["text"],
            index.table("buffers").set_index("id")["note"][name],
            *index.table("nodes").query("tensor == @name")["note"],
        ):
            assert f"{scene.space.stored[buffer] * rows // whole} of {rows} rows" in text
            assert format_size(whole) in text or exact_size(whole) in text


def test_a_ring_has_its_share_of_the_rows_and_the_size_that_the_file_gives(plan):
    check_rings(plan)
    assert "ring: only the latest rows" in render(explore.legend(scene_of(plan)))


@pytest.mark.parametrize("by_rows", [False, True])
@pytest.mark.parametrize("name", ["vww_96_int8", "kws_ref_model", "pretrainedResnet_quant"])
def test_the_rings_of_public_models(public_data, name, by_rows):
    check_rings(compiled(public_data / "tflite" / f"{name}.tflite", input_by_rows=by_rows))


def test_an_overwritten_input_lives_on_and_is_no_fault():
    plan = compiled(samples()[DEFAULT_SAMPLE].path)
    scene, places = scene_of(plan), set()
    regions = [region for region in plan.program.regions if region.overlap]
    assert regions
    for region in regions:
        source, output = (scene.space.extent(scene.space.buffer_of(name)) for name in region.overlap[:2])
        places.add((region.first, region.last + 1, source.start, min(source.stop, output.stop)))
        holders = {match.name for match in search(scene.index, hex(source.start))}
        assert set(region.overlap[:2]) <= holders
        assert scene.index.area_of(region.overlap.input).upper == region.last + 1
        assert "shares bytes with the output" in render(details.details(scene_of(plan, step=str(region.last))))
        for name in region.overlap[:2]:
            panel = render(details.details(scene_of(plan, buffer=name)))
            assert "on purpose" in panel
            assert "The checker has proved" in panel
    assert marks(memory_map(scene), "overwritten") == places
    assert {mark[:2] for mark in marks(gantt(scene), "overwritten")} == {place[:2] for place in places}
    for name, buffer in of_kind(scene, "rest").items():
        assert scene.title(buffer, 70) == f"rest of {name.removesuffix(':rest')}"


def test_scratch_is_no_tensor(plan):
    scene = scene_of(plan)
    scratch = of_kind(scene, "workspace")
    assert {scene.colouring.labels[scene.colouring.category[buffer]] for buffer in scratch.values()} == {"scratch"}
    assert all(scene.title(buffer, 48).startswith("scratch of ") for buffer in scratch.values())
    assert set(scratch) == {match.name for match in search(scene.index, "scratch")}
    record = scene.explanation
    assert record.kernel_scratch == sum(
        plan.program.values[each.id].size for each in record.alive if each.id in scratch
    )
    assert format_size(record.live - record.kernel_scratch) in render(why.split_bar(record))


def test_steps_that_take_turns_are_ranked_once(plan):
    costs = costs_by_part(scene_of(plan).excerpt)
    assert list(costs) == ["tensors", "scratch"]
    assert sorted(cost.step for cost in costs["tensors"]) == [region.first for region in plan.program.regions]


def test_an_interpreters_plan_has_none_of_this():
    scene = scene_of(engine.plan(engine.load(samples()[DEFAULT_SAMPLE].path)))
    assert "ring" not in render(explore.legend(scene))
    assert "note" not in scene.index.table("nodes")
