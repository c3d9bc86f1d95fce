import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from plotly.io.json import to_json_plotly

import engine
from tests.generate import random_graph
from tests.graphs import planned
from tests.workbench.examples import MARKUP, RESIDUAL, WITH_MARKUP, planned_list, residual_scene, scene_of, write_onnx
from workbench.dashboard.report import html_report, render
from workbench.dashboard.scene.colours import schemes_for
from workbench.dashboard.scene.names import ShortNames
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.comparison import Row, strategy_entry
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.files import samples
from workbench.dashboard.session.query import Focus, Page, Span, View, read_span
from workbench.dashboard.views import blocks, budget, details, explore, fit, grid, headline, loader, safety, table, why


def draw_everything(plan):
    """Every space, under each colouring and filter, with a buffer selected and without."""
    current = CurrentPlan.of(plan)
    index, drawn = current.index, [headline.headline(current), budget.verdict(plan.judgement), fit.spaces(plan)]
    filters = [{}, *({"batch": name} for name in index.batches), *({"subgraph": name} for name in index.subgraphs)]
    for view in (View(space=name, **chosen) for name in index.space_names for chosen in filters):
        whole = Scene(current, view)
        for scene in (whole, Scene(current, view, Focus(buffer=next(iter(whole.space.ids), "")))):
            drawn += [details.details(scene), grid.block_of(scene, why.alive_rows(scene), 0)]
        drawn += [explore.legend(Scene(current, replace(view, colour=scheme))) for scheme in schemes_for(whole.space)]
        visit = SimpleNamespace(page=Page(find="0"), model=plan.model, uploaded_plans=dict)
        drawn += [blocks.blocks_card(whole), *(page.page(visit, whole) for page in (explore, why, safety))]
    scene = Scene(current)
    for page in (Page(table=name, spaces="all") for name in index.table_names):
        drawn += [table.table_card(scene, page), grid.block_of(scene, table.rows(scene, page), 0)]
    return to_json_plotly(drawn)


@pytest.mark.parametrize("name", samples())
def test_every_sample_is_drawn(name):
    try:
        model = engine.load(samples()[name].path)
    except engine.UnknownSizeError as missing:
        model = engine.load(samples()[name].path, dims=dict.fromkeys(missing.dims, 2) | missing.links)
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


def test_rows_are_filtered_and_keep_every_digit(tmp_path):
    scene = scene_of(planned_list(tmp_path, [("a.1", 0, 1, 5), ("ab1", 0, 1, 6), ("A.2", 1, 2, 2**60 + 1)]))
    rows = grid.block_of(scene, table.rows(scene, Page(filter="a.")), 0)
    assert [(row["id"], row["size"]) for row in rows] == [("a.1", "5"), ("A.2", "1,152,921,504,606,846,977")]


@pytest.mark.parametrize(
    ("strategy", "capacity", "said"),
    [
        ("best", 12288, "It fits, with 0 bytes to spare"),
        ("best", 12287, "It does not fit: it is 1 byte too large"),
        ("naive", 12288, "but one may exist"),
    ],
)
def test_the_verdict_tells_a_proof_from_a_miss(strategy, capacity, said):
    assert said in render(budget.verdict(planned(RESIDUAL, strategy, capacity=capacity).judgement))


def test_a_fit_that_needs_the_plan_embedded_says_so(public_data):
    plan = engine.plan(engine.load(public_data / "tflite" / "vww_96_int8.tflite"), engine.Options(ram=90_000))
    assert plan.ram.total < 90_000 < plan.ram.as_given
    assert "once the plan is embedded" in render(budget.verdict(plan.judgement))


def test_an_estimated_miss_promises_no_other_plan(tmp_path):
    model = engine.load(write_onnx(tmp_path / "net.onnx"))
    said = render(budget.verdict(engine.plan(model, engine.Options(ram=1024)).judgement))
    assert "does not fit, by an estimated" in said
    assert "may exist" not in said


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
    plans = {name: CurrentPlan.of(planned(WITH_MARKUP, name)) for name in ("naive", "best")}
    rows = [Row(strategy_entry(name), current, is_shown=name == "best") for name, current in plans.items()]
    report = html_report(plans["best"], rows)
    body = report.partition('<body class="report">')[2]
    assert "No reuse" in body
    assert "&lt;/script&gt;&lt;img" in body
    assert not any(markup in body for markup in ("<a ", "<img", MARKUP))


@pytest.mark.parametrize("letters", [12, 30])
@pytest.mark.parametrize(
    "pattern",
    [
        "model/block_{0}/activation/Relu;model/conv/Conv2D/BiasAdd",
        "the/same/long/start/of/all/{1}/and/more/of/the/same/{0}/one/long/ending/of/all",
    ],
)
def test_shortened_names_stay_apart(pattern, letters):
    names = [pattern.format(number, number % 3) for number in range(120)]
    short = ShortNames(names, letters)
    assert len({short[name] for name in names}) == len(names)
    assert max(map(len, short.values())) <= letters


def test_a_shortened_name_keeps_the_part_that_differs():
    names = [f"model/activation_{number}/Relu;model/batch_normalization/FusedBatchNormV3" for number in (7, 12)]
    assert ShortNames(names, 24)[names[1]] == "model/activation_12/Rel…"


def test_a_list_without_a_main_space_is_headed_by_its_first_one(tmp_path):
    plan = planned_list(tmp_path, [("a", 0, 1, 640, "sram"), ("b", 0, 1, 64, "dram")], "id,lower,upper,size,space")
    assert re.search("Whole RAM.*704 bytes.*Peak of sram.*640 bytes", render(headline.headline(CurrentPlan.of(plan))))


def test_no_proof_is_claimed_against_a_file_that_fits_as_it_is():
    model = engine.load(samples()["camera_int8.tflite"].path)
    said = render(budget.verdict(engine.plan(model, engine.Options(strategy="naive", ram="100KiB")).judgement))
    assert "which is within the budget" in said
