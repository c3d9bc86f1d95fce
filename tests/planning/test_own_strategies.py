"""Strategies and plans of the user's own, from `Options` to a checked plan."""

import csv
import io
import json
import re
import sys
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest

import memplan
from engine.packing import table
from memplan import InputError, Options, StrategyError
from tests.generate import random_graph
from tests.simulator import simulate
from workbench.cli import main

SAMPLES = Path(str(files("memplan_samples")))
CHAIN = pd.DataFrame({"id": ["a", "-b", "c"], "lower": [0, 1, 2], "upper": [2, 3, 4], "size": 100})


@pytest.fixture(scope="module")
def of_the_manual():
    page = (Path(__file__).parents[2] / "docs/strategies.md").read_text()
    (source,) = re.findall(r"^def crowded_first.*?return offsets$", page, re.DOTALL | re.MULTILINE)
    assert len(source.splitlines()) == 10
    names = {}
    exec(f"import math\n{source}", names)
    return names["crowded_first"]


def all_at_zero(problem):
    return [0] * len(problem)


def by_lives_alone(problem):
    return memplan.pack(problem.lower, problem.upper, problem.size, problem.alignment).offsets


@pytest.mark.parametrize("seed", range(12))
def test_own_strategies_run_safely_on_three_streams_under_every_rule(of_the_manual, seed):
    model = memplan.load(random_graph(seed, streams=3, target=["generic", "ascend"][seed % 2]))
    for strategy in (of_the_manual, "size * conflicts", "-upper"):
        plan = memplan.plan(model, Options(strategy=strategy))
        assert len({step.stream for step in plan.program.steps}) == 3
        for interleaving in range(3):
            simulate(plan, interleaving)


@pytest.mark.parametrize(
    ("sample", "options"),
    [
        ("unet.json", {"reorder": True, "in_place": True}),
        ("unet.json", {"pools": ["sram=4MiB", "dram"]}),
        ("hybrid.json", {}),
        ("spaces.json", {}),
        ("camera_int8.tflite", {"kernels": "esp32s3"}),
        ("camera_int8.tflite", {"runtime": "compiled"}),
    ],
)
def test_own_strategies_work_with_levers_and_runtimes(of_the_manual, sample, options):
    model = memplan.load(SAMPLES / sample)
    for strategy in (of_the_manual, "life"):
        plan = memplan.plan(model, Options(strategy=strategy, **options))
        assert not memplan.verify(model, memplan.buffers_csv(plan).encode(), Options(**options)).faults
    with pytest.raises(StrategyError, match="'all_at_zero'"):
        memplan.plan(model, Options(strategy=all_at_zero, **options))


def test_the_offsets_are_used_as_given_even_where_the_runtime_has_better():
    def spread(problem):
        return [2**20 * number for number in range(len(problem))]

    plan = memplan.plan(memplan.load(SAMPLES / "camera_int8.tflite"), Options(strategy=spread, kernels="esp32s3"))
    offsets = plan.spaces["main"].offsets.tolist()
    assert offsets == spread(offsets) and plan.ram.total > plan.peak > offsets[-1]


def test_lives_alone_are_not_enough_on_several_streams():
    graph = json.loads((SAMPLES / "three_streams.json").read_text())
    nodes = [{key: node[key] for key in ("name", "op", "inputs", "outputs")} for node in graph["nodes"]]
    memplan.plan(memplan.load(graph | {"nodes": nodes}), Options(strategy=by_lives_alone))
    nodes = [node | {"stream": whole.get("stream", 0)} for node, whole in zip(nodes, graph["nodes"], strict=True)]
    with pytest.raises(StrategyError, match="the strategy 'by_lives_alone' gave offsets that fail the check") as raised:
        memplan.plan(memplan.load(graph | {"nodes": nodes}), Options(strategy=by_lives_alone))
    assert "defect" not in str(raised.value)


def test_a_function_cannot_pass_for_one_of_memplans():
    def best(problem):
        return all_at_zero(problem)

    with pytest.raises(StrategyError, match=r"'best\(\)'"):
        memplan.plan(memplan.load(CHAIN), Options(strategy=best))


def test_a_plan_takes_one_strategy():
    assert memplan.plan(memplan.load(CHAIN), Options(priority=" size*life ")).strategy == "size*life"
    for options in (Options(priority=["size", "life"]), Options(strategy="max", priority="size")):
        with pytest.raises(InputError, match="a plan takes one"):
            memplan.plan(memplan.load(CHAIN), options)


def test_compare_lists_the_strategies_then_the_plans_then_the_users_own():
    good, bad = {"a": 0, "-b": 100, "c": 0}, {"a": 0, "-b": 0, "c": 0}
    plans = memplan.compare(
        memplan.load(CHAIN),
        Options(priority=["life", "-lower"]),
        plans={"good": good, "best": bad},
        strategies=[all_at_zero, lambda problem: 1 / 0],
    )
    rows = {plan.strategy: plan for plan in plans[len(table.STRATEGIES) :]}
    assert list(rows) == ["good", "best (2)", "life", "-lower", "all_at_zero", "<lambda>"]
    assert [name for name, plan in rows.items() if not plan.faults] == ["good", "life", "-lower"]
    assert rows["good"].peak == 200 and "ZeroDivisionError" in rows["<lambda>"].faults[0].message
    assert not any(plan.summary()["optimal"] for plan in rows.values() if plan.faults)


@pytest.mark.parametrize(
    "given",
    [
        {"a": 0, "-b": 100, "c": 0},
        {"id": ["a", "-b", "c"], "offset": [0, 100, 0]},
        CHAIN.assign(offset=[0.0, 100.0, 0.0]),
        CHAIN.assign(offset=[0, 100, 0]).set_index("id"),
        pd.Series({"a": 0, "-b": 100, "c": 0}),
    ],
)
def test_verify_takes_tables_and_dicts(given):
    plan = memplan.verify(memplan.load(CHAIN), given)
    assert (plan.peak, plan.faults, plan.strategy) == (200, (), "given")


@pytest.mark.parametrize("table_of", [memplan.buffer_table, memplan.node_table])
def test_verify_takes_memplans_own_tables(table_of):
    model = memplan.load(random_graph(3, streams=2))
    plan = memplan.plan(model)
    assert memplan.verify(model, table_of(plan)).faults == ()
    assert memplan.verify(model, table_of(plan).assign(offset=0)).faults


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([0, 100, 0], "a list is not a plan"),
        ({"a": 0.5}, "'0.5' is not a whole number"),
        ({"id": ["a"], "offset": [0, 1]}, "differ in length"),
        (CHAIN, "lacks the column 'offset'"),
        (SAMPLES / "decoder.onnx", "a plan is a CSV"),
    ],
)
def test_what_is_no_plan_gets_a_message(given, cause):
    with pytest.raises(InputError, match=cause):
        memplan.verify(memplan.load(CHAIN), given)


def test_an_allocator_needs_only_the_table_of_conflicts():
    model = memplan.load(random_graph(5, streams=3, target="ascend"))
    rows = list(csv.DictReader(io.StringIO(memplan.conflicts_csv(memplan.plan(model)))))
    offsets = {}
    for space in {row["space"] for row in rows}:
        own = {row["number"]: row for row in rows if row["space"] == space}
        placed = {number: int(row["pin"]) for number, row in own.items() if row["pin"]}
        for group in dict.fromkeys(row["group"] for row in own.values() if not row["pin"]):
            members = [row for row in own.values() if row["group"] == group]
            others = (other for row in members for other in row["conflicts"].split() if other in placed)
            base = max((placed[other] + int(own[other]["size"]) for other in others), default=0)
            base += -base % max(int(row["alignment"]) for row in members)
            placed |= {row["number"]: base + int(row["shift"]) for row in members}
        offsets |= {own[number]["id"]: offset for number, offset in placed.items()}
    plan = memplan.verify(model, offsets)
    assert not plan.faults and plan.peak < memplan.plan(model, Options(strategy="naive")).peak


def _graph_with(offsets):
    tensors = {name: {"size": 64} | ({"offset": offsets[name]} if name in offsets else {}) for name in "wxyz"}
    nodes = [{"name": f"to_{b}", "op": "Op", "inputs": [a], "outputs": [b]} for a, b in ("wx", "xy", "yz")]
    return {"inputs": ["w"], "outputs": ["z"], "tensors": tensors, "nodes": nodes}


@pytest.mark.parametrize(
    ("source", "stored", "least"),
    [(CHAIN.assign(offset=[0, 100, 200]), 300, 200), (_graph_with({"w": 0, "x": 64, "y": 128, "z": 192}), 256, 128)],
)
def test_offsets_on_every_buffer_are_a_stored_plan(source, stored, least):
    model = memplan.load(source)
    plans = {plan.strategy: plan for plan in memplan.compare(model)}
    assert (plans["stored"].peak, plans["best"].peak) == (stored, least)
    assert not plans["stored"].optimal and not plans["naive"].optimal
    assert memplan.plan(model).summary()["all_pinned"] and not plans["best"].summary()["all_pinned"]
    assert memplan.verify(model, memplan.buffer_table(plans["best"])).faults == ()


def test_offsets_on_some_buffers_are_pins():
    plans = memplan.compare(memplan.load(_graph_with({"z": 192})))
    assert [plan.strategy for plan in plans] == list(table.STRATEGIES)
    assert {plan.address("z").offset for plan in plans} == {192}


def test_a_stored_list_with_overlaps_is_a_failing_row():
    *_, best, stored = memplan.compare(memplan.load(CHAIN.assign(offset=0)))
    assert best.peak == 200 and stored.faults


def test_compiled_code_has_no_use_for_the_plan_in_the_file():
    embedded = memplan.embed(memplan.plan(memplan.load(SAMPLES / "camera_int8.tflite"))).content
    assert memplan.compare(memplan.load(embedded))[-1].strategy == "stored"
    assert memplan.compare(memplan.load(embedded), Options(runtime="compiled"))[-1].strategy == "best"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "acme_orders.py").write_text(
        "def longest(p): return p.first_fit(sorted(range(len(p)), key=lambda b: -p.life[b]))\n"
        "def zeros(p): print('hello'); return [0] * len(p)\n"
    )
    info = tmp_path / "acme_orders-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-orders\nVersion: 1.0\n")
    entries = {"longest": "longest", "zeros": "zeros", "gone": "missing", "best": "zeros"}
    lines = "".join(f"{name} = acme_orders:{function}\n" for name, function in entries.items())
    (info / "entry_points.txt").write_text(f"[memplan.strategies]\n{lines}")
    monkeypatch.syspath_prepend(tmp_path)
    table._installed.cache_clear()
    yield
    table._installed.cache_clear()
    sys.modules.pop("acme_orders", None)


def test_an_installed_strategy_appears_in_the_commands(installed, capsys):
    streams = str(SAMPLES / "three_streams.json")
    assert table.strategy_summary("longest") == "Installed by acme-orders"
    assert main(["plan", streams, "--strategy", "longest"]) == 0
    assert main(["plan", streams]) == 0 and "acme_orders.best" in table.strategy_names()
    capsys.readouterr()
    assert main(["plan", streams, "--strategy", "zeros"]) == 1
    assert re.search(r"memplan: error: .*streams.json: the strategy 'zeros' put buffer", capsys.readouterr().err)
    assert main(["compare", streams]) == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    assert "hello" not in rows and "FAILS" not in rows["longest"] and "FAILS" in rows["zeros"]
    assert re.fullmatch(r"gone +FAILS: the strategy cannot be loaded: AttributeError.*", rows["gone"])
