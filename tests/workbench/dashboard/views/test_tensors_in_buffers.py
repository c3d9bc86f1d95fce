"""A tensor's name never stands beside the size or the offset of its buffer."""

from functools import cache

import pytest

import engine
from engine.facade import explain
from tests.generate import random_graph
from tests.graphs import planned
from tests.workbench.examples import scene_of
from workbench.cli.explanation_text import explanation_text
from workbench.dashboard.charts.gantt import gantt
from workbench.dashboard.charts.memory_map import memory_map
from workbench.dashboard.charts.pointer import pointed_at
from workbench.dashboard.indexes.search import search
from workbench.dashboard.report import render
from workbench.dashboard.session.files import DEFAULT_SAMPLE, samples
from workbench.dashboard.session.query import Page
from workbench.dashboard.views import details, grid, table, why
from workbench.dashboard.views.search import search_box


@cache
def sample(name, **options):
    return engine.plan(engine.load(samples()[name].path), engine.Options(**options))


def found(scene, text):
    return [match.name for match in search(scene.index, text, scene.space.name, scene.cursor, scene.excerpt.filter)]


def labels(figure):
    return [text.strip() for trace in figure["data"] for text in trace.get("text", ()) if text]


def listed(scene, **page):
    return grid.block_of(scene, table.rows(scene, Page(**page)), 0)


@pytest.mark.parametrize(
    ("batch", "tensor", "beyond", "names"),
    [
        ("batch4", "merged", 1536, ["out4", "merged"]),
        ("batch1", "merged", 1536, ["merged"]),
        ("batch4", "merged", 0, ["out4", "merged"]),
        ("", "merged", 0, ["out1", "out4", "merged"]),
        ("batch1", "a1", 0, ["a1"]),
        ("batch1", "b4", 0, []),
    ],
)
def test_an_address_is_held_only_by_tensors_of_the_batch_that_reach_it(batch, tensor, beyond, names):
    plan = sample("batches.json")
    assert found(scene_of(plan, {"batch": batch}), hex(plan.address(tensor).offset + beyond)) == names


def test_an_address_is_held_only_by_tensors_of_the_subgraph():
    plan = sample("branches.json")
    address = hex(plan.address("wide").offset)
    assert "wide" in found(scene_of(plan, {"subgraph": "then"}), address)
    inside = found(scene_of(plan, {"subgraph": "else"}), hex(plan.address("else_in").offset))
    assert inside == ["else_in"]
    assert "wide" not in found(scene_of(plan, {"subgraph": "else"}), address)


def test_an_address_finds_a_tensor_inside_its_buffer_and_tells_padding_apart():
    scene = scene_of(sample("virtual.json"))
    start = scene.plan.address("q").offset
    assert found(scene, hex(start)) == ["q", "both"]
    assert found(scene, hex(start - 1)) == ["p", "both"]
    assert "in the padding" in render(search_box(scene, Page(find=hex(start + 1200))))


@pytest.mark.parametrize("seed", range(12))
def test_every_tensor_is_found_at_its_own_last_byte_and_not_beyond(seed):
    scene = scene_of(planned(random_graph(seed), "greedy"))
    for name, value in scene.plan.program.values.items():
        if (address := scene.plan.address(name)) and value.raw_size:
            assert name in found(scene, hex(address.offset + value.raw_size - 1))
            beyond = search(scene.index, hex(address.offset + value.size))
            assert name not in [match.name for match in beyond if not match.is_padding]


def test_a_shared_buffer_is_labelled_with_all_its_tensors():
    scene = scene_of(sample("virtual.json"))
    offset = scene.plan.address("p").offset
    assert f"p, q, both · 1.62 KiB at {offset:#x}" in labels(gantt(scene))
    assert "p, q, both" in labels(memory_map(scene))
    assert "p, q, both" in render(details.details(scene))
    assert "which p shares with 2 other tensors" in render(why.reason(scene))
    assert "p, shared with 2 more" in explanation_text(explain(scene.plan))
    rows = listed(scene, table="buffers") + grid.block_of(scene, why.alive_rows(scene), 0)
    assert [(row["id"], row["note"]) for row in rows if row["id"][0] == "p"] == [
        ("p, q, both", "3 tensors: p, q, both")
    ] * 2


def test_under_a_filter_a_buffer_does_not_go_by_a_hidden_tensor():
    scene = scene_of(sample("batches.json"), {"batch": "batch4"})
    assert "out4 +2" in labels(memory_map(scene))
    assert "out4 +2" in [row["id"] for row in listed(scene, table="buffers")]
    assert "out1" not in [row["tensor"] for row in listed(scene)]
    assert scene.select("out1")["batch"] is None


def test_the_pointer_is_on_one_tensor_and_the_tooltip_gives_each_its_own_figures():
    scene = scene_of(sample("virtual.json"))
    start = scene.plan.address("q").offset
    pointed = pointed_at(scene, "map", 1.5, start + 500)
    assert pointed["changes"]["buffer"] == "q"
    assert pointed["lines"][0] == "p, q, both"
    assert f"q · 1.03 KiB at {start:#x}" in pointed["lines"]
    assert pointed_at(scene, "map", 3.5, start + 500)["changes"]["buffer"] == "both"


def test_a_selected_tensor_is_framed_labelled_and_marked_alone():
    scene = scene_of(sample("virtual.json"), buffer="q")
    start = scene.plan.address("q").offset
    frame = memory_map(scene)["layout"]["shapes"][-1]
    assert (frame["x0"], frame["x1"], frame["y0"], frame["y1"]) == (1, 3, start, start + 1056)
    assert gantt(scene)["layout"]["annotations"][0]["text"] == f"q · 1.03 KiB at {start:#x}"
    rows = listed(scene)
    assert {row["tensor"] for row in rows if row["_selected"]} == {"q"}
    assert rows[grid.row_in_focus(scene, table.rows(scene, Page()))]["tensor"] == "q"


def test_a_slice_ends_where_its_tensor_does():
    scene = scene_of(sample("zero_copy.json"))
    start = scene.plan.address("image").offset
    expected = [(hex(start), "1,024", ""), (hex(start + 512), "512", "slice: from byte 512 of 1,024")]
    for name, column in (("nodes", "offset"), ("addresses", "address")):
        rows = [row for row in listed(scene, table=name) if row["tensor"] == "image"]
        assert [(row[column], row["size"], row["note"]) for row in rows] == expected


def test_an_address_in_preset_memory_is_no_slice():
    rows = listed(scene_of(sample("spaces.json")), spaces="all")
    assert [(row["node"], row["tensor"]) for row in rows if row["note"]] == [("load_tile", "a")]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (DEFAULT_SAMPLE, {"kernels": "esp32s3"}),
        (DEFAULT_SAMPLE, {"runtime": "compiled"}),
        ("virtual.json", {}),
        ("continuous.json", {}),
        ("mobilenet_v2.json", {"in_place": True}),
    ],
)
def test_every_name_can_be_searched_as_it_is_drawn(name, options):
    scene = scene_of(sample(name, strategy="greedy", **options))
    for buffer, own in enumerate(scene.space.ids):
        for letters in (12, 32):
            assert own in found(scene, scene.title(buffer, letters))
    assert all(found(scene, label) for label in labels(gantt(scene)) + labels(memory_map(scene)))


def test_the_runtimes_own_bytes_are_found_and_can_be_selected():
    scene = scene_of(sample(DEFAULT_SAMPLE))
    assert found(scene, "(persistent tail)") == ["(persistent tail)"]
    assert "(persistent tail)" in render(search_box(scene, Page(find="tail")))
