import json

import pytest
from plotly.io.json import to_json_plotly

import engine
from tests.generate import random_graph
from tests.graphs import planned
from tests.workbench.examples import MARKUP, RESIDUAL, WITH_MARKUP, planned_list, residual_scene, scene_of
from workbench.charts.curve import minimap, usage_curve
from workbench.charts.gantt import gantt
from workbench.charts.heatmap import heatmap, lesson, reuse_of
from workbench.charts.memory_map import memory_map
from workbench.files import samples
from workbench.report import html_report, render
from workbench.scene import Scene
from workbench.shown import Shown
from workbench.state import Focus, Page, Span, View, read_span
from workbench.views import blocks, details, explore, fit, grid, headline, loader, neighbourhood, search, table, why


def draw_everything(plan):
    """Every space, under each colouring, with a buffer selected and without."""
    shown, drawn = Shown(plan), [headline.tiles(plan), fit.verdict(plan), fit.spaces(plan), fit.not_counted(plan)]
    for name in shown.space_names:
        whole = Scene(shown, View(space=name))
        selected = Scene(shown, whole.view, Focus(buffer=next(iter(whole.space.problem.ids), "")))
        for scene in (whole, selected):
            drawn += [details.details(scene), explore.zoom_tools(scene), grid.block_of(scene, why.alive_rows(scene), 0)]
        drawn += [explore.legend(Scene(shown, View(space=name, colour=scheme))) for scheme in whole.space.schemes]
        drawn += [blocks.blocks_card(whole), why.reason(whole.space.explained(whole.step))]
    scene, reuse = Scene(shown), reuse_of(Scene(shown))
    drawn += [memory_map(scene), gantt(scene), heatmap(scene, reuse), lesson(scene, reuse), minimap(scene)]
    for name in shown.table_names:
        frame = table.informative(shown.table(name))
        drawn += [grid.grid("grid", "table", frame), grid.block_of(scene, grid.arranged(frame, text="x"), 0)]
    return to_json_plotly([*drawn, usage_curve(scene)])


@pytest.mark.parametrize("name", samples())
def test_every_sample_is_drawn(name):
    try:
        model = engine.load(samples()[name].path)
    except engine.UnknownSizeError as missing:
        model = engine.load(samples()[name].path, dims=dict.fromkeys(missing.dims, 2))
    plan = engine.plan(model, engine.Options(strategy="priority"))
    assert f"{plan.peak:,} bytes, by priority" in draw_everything(plan)


@pytest.mark.parametrize(
    "options",
    [
        {"capacity": 0},
        {"pools": {"sram": 4096, "psram": None}},
        {"in_place": True, "reorder": True},
        {"external": ("inputs",)},
    ],
)
def test_plans_under_every_rule_and_lever_are_drawn(options):
    plan = planned(random_graph(3, nodes=20, streams=2), "greedy", **options)
    assert f"{plan.peak:,} bytes, by greedy" in draw_everything(plan)


@pytest.mark.parametrize(
    "rows",
    [
        [("nothing", 0, 1, 0)],
        [("byte", 0, 1, 1)],
        [("early", -9, -2, 8), ("nothing", -20, -1, 0)],
        [("late", 10**15, 10**15 + 3, 8), ("later", 10**15 + 1, 10**15 + 2, 8)],
        [("vast", 0, 2**60, 2**60 + 1), ("speck", 5, 6, 1)],
    ],
)
@pytest.mark.parametrize("strategy", ["max", "greedy"])
def test_extreme_lists_are_drawn(tmp_path, rows, strategy):
    plan = planned_list(tmp_path, rows, strategy=strategy)
    assert f"{plan.peak:,} bytes, by {strategy}" in draw_everything(plan)


def test_the_panel_says_who_had_the_bytes_before_and_after(tmp_path):
    rows = [("oldest", 0, 1, 8, 0), ("low", 1, 2, 4, 0), ("high", 1, 3, 4, 4), ("it", 3, 4, 8, 0), ("next", 5, 6, 9, 0)]
    scene = scene_of(planned_list(tmp_path, [*rows, ("beside", 2, 3, 4, 8)], "id,lower,upper,size,offset"))
    assert details.neighbours_in_time(scene, 3, after=False) == [2, 1]
    assert details.neighbours_in_time(scene, 3, after=True) == [4]


def test_the_graph_shows_producers_above_and_readers_below():
    drawing = neighbourhood.around(residual_scene(), 3)
    assert drawing.rows == [[0, 2], ["skip", "narrow"], [3], ["sum"], [4]]
    assert {(0, "skip"), ("narrow", 3), (3, "sum"), ("sum", 4)} <= set(drawing.edges)


@pytest.mark.parametrize(
    ("text", "names"), [("X", ["x", "expand"]), ("0x1fff", ["wide"]), ("(", []), ("0x" + "f" * 40, [])]
)
def test_search_finds_exact_names_first_and_addresses(text, names):
    assert [match.name for match in search.matches(residual_scene(), text)] == names


def test_rows_are_filtered_sorted_and_keep_every_digit(tmp_path):
    scene = scene_of(planned_list(tmp_path, [("a.1", 0, 1, 5), ("ab1", 0, 1, 6), ("A.2", 1, 2, 2**60 + 1)]))
    rows = grid.block_of(scene, grid.arranged(scene.shown.buffers, "size", rising=False, text="a."), 0)
    assert [(row["id"], row["size"]) for row in rows] == [("A.2", "1,152,921,504,606,846,977"), ("a.1", "5")]


@pytest.mark.parametrize(
    ("strategy", "capacity", "said"),
    [
        ("best", 12288, "Yes, it fits, with 0 bytes to spare"),
        ("best", 12287, "No, it is 1 byte too large"),
        ("naive", 12288, "a plan that fits 12.00 KiB may exist"),
    ],
)
def test_the_verdict_tells_a_proof_from_a_miss(strategy, capacity, said):
    assert said in render(fit.verdict(planned(RESIDUAL, strategy, capacity=capacity)))


def test_the_loader_patches_and_looks_up():
    scene = residual_scene()
    patched = render(loader.patches(scene, Page(callers="x=0x7000:1024\ny=0x9000:64")))
    assert ">stem<" in patched
    assert "0x7000" in patched
    assert json.loads(loader.lookup(scene, Page(ask="node", about="add")).children.children)["op"] == "Add"


@pytest.mark.parametrize(
    ("text", "span"), [("2~4", (2, 4)), ("-5~-1", (0, 4)), ("9~99", (0, 10)), ("4~2", (0, 10)), ("nan~inf", (0, 10))]
)
def test_an_edited_zoom_stays_inside_the_plan(text, span):
    assert read_span(text, Span(0, 10)) == span


def test_the_report_compares_strategies_and_keeps_names_as_text():
    report = html_report(planned(WITH_MARKUP), [planned(WITH_MARKUP, "naive")])
    body = report.partition('<body class="report">')[2]
    assert "No reuse" in body
    assert "&lt;/script&gt;&lt;img" in body
    assert not any(markup in body for markup in ("<a ", "<img", MARKUP))
