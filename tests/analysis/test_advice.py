import json
import shlex
import threading

import pytest

import engine
from engine import InputError, Options
from tests.formats.tflite.models import loaded, residual
from tests.graphs import graph, model_of, node
from workbench.cli import main

# Every lever helps: two wide branches, an elementwise step in each, sizes that alignment pads, and a large input.
DOCUMENT = graph(
    [
        *(node(f"widen_{side}", "x", f"{side}1") for side in "ab"),
        *(node(f"relu_{side}", f"{side}1", f"{side}2", op="Relu") for side in "ab"),
        *(node(f"narrow_{side}", f"{side}2", f"{side}3") for side in "ab"),
        node("join", "a3 b3 x", "y"),
    ],
    "x",
    "y",
    "generic",
    **{name: {"shape": ["batch", 1001], "dtype": "int8"} for name in ("a1", "a2", "b1", "b2")},
    **{name: {"shape": ["batch", 101], "dtype": "int8"} for name in ("x", "a3", "b3", "y")},
)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "graph.json").write_text(json.dumps(DOCUMENT))
    return tmp_path / "graph.json"


@pytest.fixture
def memplan(path, capsys):
    def run(flags, status=0):
        assert main(["plan", str(path), *shlex.split(flags)]) == status
        text = capsys.readouterr().out
        return json.loads(text) if "--json" in flags else text

    return run


def test_each_piece_of_advice_gives_its_figure_when_it_is_followed(memplan):
    result = memplan("--dim batch=1 --advise --json")
    flags = [advice["flags"] for advice in result["advice"]]
    assert flags[0] == "--reorder --in-place"
    assert {"--reorder", "--in-place", "--external inputs", "--align 16", "--pin b1=slow"} <= set(flags)
    assert "--external inputs --external outputs" not in flags  # it adds nothing to its first half
    for advice in result["advice"]:
        assert memplan(f"--dim batch=1 --json {advice['flags']}")["peak"] == advice["peak"]
        assert advice["saving"] == result["peak"] - advice["peak"] > 0


def test_a_plan_that_does_not_fit_comes_with_advice(memplan):
    assert "and fits\n    Reorder, and work in place" in memplan("--dim batch=1 --capacity 1500", status=1)
    assert "would help" not in memplan("--dim batch=1 --capacity 1MiB")


def test_advice_that_is_stopped_gives_no_unfinished_figure(path):
    stop = threading.Event()
    stop.set()
    assert engine.advise(engine.load(path, dims={"batch": 1}), Options(), stop) == []


def test_a_model_that_nothing_helps_gets_no_advice():
    assert engine.advise(model_of(graph([node("only")], target="generic"))) == []


def test_the_largest_value_that_fits_is_found(path):
    options = Options(capacity=100_000)
    sweep = engine.sweep(engine.load(path, dims={"batch": 1}), "batch", options)
    fits = [engine.plan(engine.load(path, dims={"batch": sweep.largest + more}), options).fits for more in (0, 1)]
    assert (fits, sweep.is_bounded) == ([True, False], True)
    assert [peak for _, peak in sweep.points] == sorted(peak for _, peak in sweep.points)


def test_a_sweep_needs_no_value_for_its_dimension(memplan):
    result = memplan("--sweep batch --capacity 100000 --json")
    assert result["peak"] == dict(result["sweep"]["points"])[result["sweep"]["largest"]]
    assert "No value fits" in memplan("--sweep batch --capacity 10", status=1)


def test_a_sweep_of_an_unknown_dimension_is_refused(path):
    with pytest.raises(InputError, match="bacth"):
        engine.sweep(engine.load(path, dims={"batch": 1}), "bacth")


def test_the_peak_or_any_step_is_explained(memplan):
    assert memplan("--dim batch=1 --explain --json")["explanation"]["node"] == "relu_a"
    assert "At step 6 (join)" in memplan("--dim batch=1 --step 6")


def test_all_advice_for_a_runtime_that_follows_the_plan_can_be_embedded():
    model = loaded(residual(length=256))
    advice = engine.advise(model, Options(capacity=1))
    assert [each.changes for each in advice] == [{"in_place": True}]
    assert engine.embed(engine.plan(model, Options(in_place=True))).ram.total == advice[0].ram
