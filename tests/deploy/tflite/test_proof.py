import pytest

import engine
from engine.base.errors import InputError
from engine.deploy.tflite import interpreter
from engine.deploy.tflite.proof import run
from engine.formats.tflite.file import PLAN_METADATA
from tests.formats.tflite.models import (
    G,
    Op,
    T,
    branching,
    looping,
    needs_interpreter,
    plan_bytes,
    residual,
    saved,
    two_branches,
)

pytestmark = needs_interpreter


def stored(folder, graph, *offsets):
    return engine.verify(engine.load(saved(folder, graph, metadata={PLAN_METADATA: plan_bytes(*offsets)})), None)


@pytest.mark.parametrize("graphs", [branching(calls=2), looping()], ids=["shared if", "while"])
def test_control_flow_runs_at_the_planned_addresses(tmp_path, graphs):
    result = run(engine.plan(engine.load(saved(tmp_path, *graphs))))
    assert result.passed, result.message


def test_a_reordered_model_computes_the_same(tmp_path):
    plan = engine.plan(engine.load(saved(tmp_path, two_branches())), engine.Options(reorder=True, in_place=True))
    assert plan.peak < 2 * 1024
    assert run(plan).passed


def test_an_overlap_fails(tmp_path):
    result = run(stored(tmp_path, residual(), 0, 0, 128, 64, 0))
    assert not result.passed
    assert "output 'y' differs" in result.message


def test_damage_that_the_output_hides_fails(tmp_path):
    graph = G([T(name) for name in "xaby"], [*residual().ops[:2], Op("ZEROS_LIKE", "b", "y")])
    result = run(stored(tmp_path, graph, 0, 0, 64, 128))
    assert not result.passed
    assert "tensor 'b' differs" in result.message


def test_an_interpreter_that_dies_is_reported(tmp_path, monkeypatch):
    (tmp_path / "dying.py").write_text("import os\ndef work(*_): os.abort()")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(interpreter, "_WORKER", "dying:work")
    with pytest.raises(InputError, match="crashed with signal 6"):
        run(engine.plan(engine.load(saved(tmp_path, residual()))))


def test_a_missing_runtime_gets_a_hint(tmp_path, monkeypatch):
    monkeypatch.setattr(interpreter, "is_installed", lambda: False)
    with pytest.raises(InputError, match=r'pip install "\.\[run-tflite\]"'):
        run(engine.plan(engine.load(saved(tmp_path, residual()))))


@pytest.mark.parametrize("name", ["vww_96_int8", "okay_nabu"])
def test_public_models_run_unchanged(public_data, name):
    result = run(engine.plan(engine.load(public_data / "tflite" / f"{name}.tflite")))
    assert result.passed, result.message
