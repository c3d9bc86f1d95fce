"""Files as a release wrote them. They are never edited."""

import json
from pathlib import Path

import pytest

import engine
from engine import Options
from engine.export.loader.variables import store_json

STORED = Path(__file__).parent / "stored"
WITH_STORE = Options(store=STORED / "store_v1.json")


@pytest.mark.parametrize(
    ("model", "plan", "options", "peak"),
    [
        ("graph_v1.json", "buffers_v1.csv", WITH_STORE, 22016),
        ("graph_v1.json", "nodes_v1.csv", WITH_STORE, 22016),
        ("levers_v1.json", "levers_v1.csv", Options(in_place=True), 4224),
        ("list_v1.csv", "list_plan_v1.csv", Options(), 96),
        ("embedded_v1.onnx", None, Options(), 384),
        ("../../sample_graphs/camera_int8.tflite", "compiled_v1.csv", Options(runtime="compiled"), 18624),
    ],
)
def test_a_stored_plan_still_passes(model, plan, options, peak):
    result = engine.verify(engine.load(STORED / model), plan and STORED / plan, options)
    assert (result.faults, result.peak) == ((), peak)


def test_a_stored_graph_and_store_still_give_the_same_plan():
    plan = engine.plan(engine.load(STORED / "graph_v1.json"), WITH_STORE)
    assert plan.peak == 22016
    assert json.loads(store_json(plan)) == json.loads(WITH_STORE.store.read_text())
