import sys
from dataclasses import replace
from itertools import combinations

import msgspec
import numpy as np
import onnx
import pytest

from engine.base.errors import InputError
from engine.deploy.onnx.proof import run, run_trials
from engine.ir.graph import Arrangement
from tests.formats.onnx import models
from tests.formats.onnx.models import parse, planned, save

pytest.importorskip("onnxruntime")


def moved(plan, tensor, onto, shift=0):
    """The plan with one tensor at the address of another."""
    home = plan.homes[onto]
    return replace(plan, homes={**plan.homes, tensor: home._replace(shift=home.shift + shift)})


def marked(plan, name, **fields):
    """The plan with more said about one of its nodes."""
    steps = tuple(
        step._replace(node=msgspec.structs.replace(step.node, **fields)) if step.name == name else step
        for step in plan.program.steps
    )
    return replace(plan, program=replace(plan.program, steps=steps))


@pytest.mark.parametrize("example", models.EXAMPLES)
def test_a_sound_plan_gives_identical_outputs(tmp_path, example):
    text, sizes = models.EXAMPLES[example]
    result = run_trials(planned(save(tmp_path, text), **sizes))
    assert result.passed, result.message
    assert result.message.endswith("identical to an ordinary run's")


def test_a_tensor_overwritten_before_its_read_is_named(tmp_path):
    result = run_trials(moved(planned(save(tmp_path, models.DIAMOND), strategy="naive"), "d", onto="b"))
    assert not result.passed
    assert "reads tensor 'b'" in result.message
    assert "overwritten by tensor 'd'" in result.message


def test_an_output_over_its_own_input_fails(tmp_path):
    result = run_trials(moved(planned(save(tmp_path, models.DIAMOND), strategy="naive"), "d", onto="c", shift=64))
    assert not result.passed
    assert "writes tensor 'd' over tensor 'c'" in result.message


@pytest.mark.parametrize(
    ("text", "tensor", "onto"),
    [
        (models.LOOP, "seen", "outer"),  # only the second trip reads the damage
        (models.LOOP, "mixed", "all"),
        (models.SCAN, "shown", "x"),
        (models.BRANCHES, "choose/then_branch/t", "x"),
    ],
)
def test_damage_inside_a_subgraph_fails(tmp_path, text, tensor, onto):
    assert not run_trials(moved(planned(save(tmp_path, text), strategy="naive"), tensor, onto)).passed


def test_the_run_fails_exactly_where_lives_meet(tmp_path):
    plan = planned(save(tmp_path, models.DIAMOND), strategy="naive")
    lives = {"x": (0, 0), "a": (0, 2), "b": (1, 4), "c": (2, 3), "d": (3, 4), "y": (4, 5)}
    for first, second in combinations(lives, 2):
        assert run_trials(moved(plan, second, onto=first)).passed == (lives[first][1] < lives[second][0]), (
            first,
            second,
        )


def test_a_tensor_past_the_end_of_the_arena_fails(tmp_path):
    plan = planned(save(tmp_path, models.DIAMOND))
    assert "lies outside" in run_trials(moved(plan, "y", onto="y", shift=plan.peak)).message


def test_a_bound_that_the_data_exceeds_fails(tmp_path):
    result = run_trials(planned(save(tmp_path, models.SELECTION), bounds={"where": (2,)}))
    assert not result.passed
    assert "the plan has room for 1x2" in result.message


SHARING = """g (float[16] x) => (y) <int64[2] square = {4, 8}> {
    a = Sin(x)
    b = Cos(x)
    [join] c = Concat<axis = 0>(a, b)
    [view] d = Reshape(c, square)
    [in_place] e = Neg(d)
    y = Softmax(e)
}"""


@pytest.mark.parametrize(("name", "output", "source"), [("view", "d", "c"), ("in_place", "e", "d")])
def test_an_alias_holds_only_at_the_address_of_its_source(tmp_path, name, output, source):
    plan = marked(planned(save(tmp_path, SHARING), strategy="naive"), name, alias={output: source})
    assert run_trials(moved(plan, output, onto=source)).passed
    assert not run_trials(moved(plan, output, onto=source, shift=4)).passed


def test_a_virtual_concat_writes_nothing(tmp_path):
    plan = marked(planned(save(tmp_path, SHARING), strategy="naive"), "join", arrangement=Arrangement(virtual="concat"))
    assert run_trials(moved(moved(plan, "a", onto="c"), "b", onto="c", shift=64)).passed
    assert not run_trials(moved(moved(plan, "b", onto="c"), "a", onto="c", shift=64)).passed


def test_tensors_in_the_callers_memory(tmp_path):
    plan = moved(planned(save(tmp_path, models.DIAMOND), strategy="naive"), "a", onto="x")
    plan = replace(plan, homes={name: home for name, home in plan.homes.items() if name != "x"})
    assert plan.address("x") is None
    assert run_trials(plan).passed


@pytest.fixture
def external(tmp_path):
    model = parse("g (float[1, 4] x) => (y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(4, dtype=np.float32), "w"))
    path = tmp_path / "inner" / "model.onnx"
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def test_external_data_is_needed_only_to_run(external):
    assert run(planned(external)).passed
    external.with_name("weights.bin").unlink()
    with pytest.raises(InputError, match=r"'weights.bin', which holds 'w', is not beside the model"):
        run(planned(external))


@pytest.mark.parametrize("route", ["relative", "absolute", "link"])
def test_external_data_is_not_followed_out_of_the_folder(external, tmp_path, route):
    outside = external.with_name("weights.bin").rename(tmp_path / "weights.bin")
    external.with_name("link").symlink_to(outside)
    model = onnx.load(external, load_external_data=False)
    location = {"relative": "../weights.bin", "absolute": str(outside), "link": "link"}[route]
    model.graph.initializer[0].external_data[0].value = location
    with pytest.raises(InputError, match="outside the model's folder"):
        run_trials(planned(save(external.parent, model)))


def test_a_missing_runtime_gets_an_install_hint(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r'pip install "\.\[run-onnx\]"'):
        run(planned(save(tmp_path, models.DIAMOND)))


def test_a_model_that_the_runtime_cannot_run_is_no_verdict_on_the_plan(tmp_path):
    with pytest.raises(InputError, match="with or without a plan"):
        run(planned(save(tmp_path, "g (float[2] x) => (float[2] y) { y = vendor.Mystery(x) }")))


def test_a_model_too_large_to_run_is_refused(tmp_path):
    with pytest.raises(InputError, match="would take about"):
        run(planned(save(tmp_path, "g (float[n] x) => (y) { y = Relu(x) }"), dims={"n": 2**50}))
