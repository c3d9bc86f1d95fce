"""Embedded models in the stock runtime: on the live board, or else in its Python package."""

import pytest

import engine
from engine import Options
from engine.ir.in_place import TRIM
from engine.runtimes.tflm.in_place import in_place_rules
from engine.runtimes.tflm.libraries.table import LIBRARIES
from tests.formats.tflite.models import (
    G,
    Op,
    T,
    branching,
    build,
    chain,
    ints,
    loaded,
    looping,
    residual,
    stateful_branch,
    with_weights_outside,
)

RUNS = 2


def assert_runs_in_the_stated_arena(tflite_micro, model, original=None, **options):
    plan = engine.plan(model, Options(**options))
    embedded, kernels = engine.embed(plan), plan.ram.kernels
    assert plan.ram.exact
    assert embedded.ram.total == plan.ram.total
    report = tflite_micro.run(kernels, embedded.content, arena=plan.ram.total, runs=RUNS)
    assert report, tflite_micro.messages
    assert report["outputs"] == tflite_micro.run(kernels, original or model.source.content, runs=RUNS)["outputs"]
    if tflite_micro.is_board:
        assert not tflite_micro.run(kernels, embedded.content, arena=plan.ram.total - 16)
    return plan


@pytest.mark.parametrize(
    ("name", "kernels", "levers"),
    [("okay_nabu", "cmsis-nn", False), ("keyword_scrambled", "cmsis-nn-mve", True), ("hey_jarvis", "esp32s3", True)],
)
def test_public_models_never_need_more_than_as_given(tflite_micro, public_data, name, kernels, levers):
    model = engine.load(public_data / "tflite" / f"{name}.tflite")
    ram = assert_runs_in_the_stated_arena(tflite_micro, model, kernels=kernels, reorder=levers, in_place=levers).ram
    assert ram.total <= ram.as_given


@pytest.mark.parametrize(
    "graphs", [branching(calls=2), looping(), stateful_branch()], ids=["shared if", "while", "variable in a branch"]
)
def test_control_flow(tflite_micro, graphs):
    assert_runs_in_the_stated_arena(tflite_micro, loaded(*graphs))


def test_an_unsafe_stored_plan_is_repaired(tflite_micro):
    assert_runs_in_the_stated_arena(tflite_micro, loaded(residual(1024), offsets=(0,) * 5), build(residual(1024)))


def test_a_variable_without_memory_is_repaired(tflite_micro):
    broken = loaded(*stateful_branch(), offsets=(0, 16, 80, *[-1] * 5))
    assert_runs_in_the_stated_arena(tflite_micro, broken, build(*stateful_branch()))


def test_weights_after_the_flatbuffer_are_moved_to_where_the_runtime_looks(tflite_micro):
    plan = assert_runs_in_the_stated_arena(
        tflite_micro, engine.load(with_weights_outside(build(chain()))), build(chain())
    )
    assert "cannot run as it is" in plan.ram.notes[-1]


@pytest.mark.parametrize("name", ["variable_in_branch", "gather_stale"])
def test_the_shared_cases(tflite_micro, cases, name):
    assert_runs_in_the_stated_arena(tflite_micro, engine.load(cases / f"{name}.tflite"))


@pytest.mark.parametrize("kernels", LIBRARIES)
@pytest.mark.parametrize("kind", ["FLOAT32", "INT8"])
def test_every_kernel_that_may_work_in_place_tolerates_it(request, tflite_micro, kernels, kind):
    """Each output lies on an input of its own. The binary kernels do so on either side, and also broadcast."""
    if not tflite_micro.is_board and kernels != "reference":
        request.getfixturevalue("board")  # only the board has that library
    scales, shape = {"LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}, (5, 7)
    shared = [T("row", (7,), kind, scale=0.05), T("full", shape, kind, scale=0.05)]
    constants = [ints("axis", 0), ints("start", 1, 2), ints("count", 4, 4)]
    shared.append(T("patch", (2, 3), kind, scale=0.05))
    operands = {"SLICE": "{} start count", "EXPAND_DIMS": "{} axis", "DYNAMIC_UPDATE_SLICE": "{} patch start"}
    tensors, ops = [], []
    for op, rule in in_place_rules(LIBRARIES[kernels]).items():
        single = operands.get(op, "{}")
        result = (4, 4) if rule.kind == TRIM else (1, *shape) if op == "EXPAND_DIMS" else shape
        scale, zero = scales.get(op, (0.05, 0))
        for inputs in ["{} row", "row {}", "{} full", "full {}"] if 1 in rule.inputs else [single]:
            name = f"t{len(ops)}"
            tensors += [T(name, shape, kind, scale=0.05), T(f"{name}.out", result, kind, scale=scale, zero=zero)]
            ops.append(Op(op, inputs.format(name), f"{name}.out", {"alpha": 0.125} if op == "LEAKY_RELU" else None))
    ends = (" ".join(tensor.name for tensor in each) for each in (shared + tensors[::2], tensors[1::2]))
    graph = G(tensors + shared + constants, ops, *ends)
    in_place = loaded(graph, offsets=(*(160 * (index // 2) for index in range(len(tensors))), *[-1] * 6))
    expected = tflite_micro.run(kernels, build(graph), runs=RUNS)
    assert expected, tflite_micro.messages
    assert tflite_micro.run(kernels, in_place.source.content, runs=RUNS)["outputs"] == expected["outputs"]
