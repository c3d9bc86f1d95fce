"""The runs that compare a rewritten ONNX model: their inputs, their bounds and their verdict."""

import threading
import time
from pathlib import Path

import numpy as np
import pytest

import engine
from engine.base import processes
from engine.formats.onnx.plausible import plausible_inputs
from engine.formats.onnx.reader import inference_of
from engine.runtimes.onnxruntime.settings import DEFAULTS
from engine.transforms.onnx import comparison, running
from engine.transforms.onnx.differences import compared_tensors
from engine.transforms.onnx.inputs import checked_inputs
from tests.formats.onnx.models import parse, save
from tests.transforms.onnx.networks import feed_forward
from workbench.cli import main

ENDLESS = """
    g (float[4] x) => (float[4] y) <bool go = {1}> {
        y = Loop("", go, x) <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] w) {
            d = Identity(c)  w = Sin(v)
        }>
    }"""
TOKENS = """
    g (int64[1, 64] ids, int64[1, 64] attention_mask, float[500, 2] table) => (float[64, 2] y) <int64[1] flat = {64}> {
        listed = Reshape(ids, flat)  y = Gather(table, listed)
    }"""


def inference_for(model, **sizes):
    loaded = engine.load(model, **sizes)
    return inference_of(loaded.source, loaded.sizes)


def test_tokens_come_from_the_whole_table_and_masks_are_full():
    trials = list(plausible_inputs(inference_for(parse(TOKENS)), 0))
    for trial in trials[: comparison.MOST_TRIALS]:
        assert trial["ids"].min() >= 0
        assert 400 < trial["ids"].max() < 500
        assert trial["attention_mask"].all()
    assert trials[-1]["ids"].max() == 1


def compared(original, shipped, fixed_sizes=None, **sizes):
    inference = inference_for(original, **sizes)
    old, new = (comparison.ModelToRun(each.SerializeToString(), Path(), DEFAULTS) for each in (original, shipped))
    models = comparison.ComparedModels(old, old, new, fixed_sizes or {})
    samples = list(plausible_inputs(inference, 0))
    return comparison.compare(compared_tensors(inference, [], quantises=False), models, samples, 1, False)


@pytest.mark.parametrize("middle", ["Relu", "Floor"])
@pytest.mark.parametrize("fixed_sizes", [{}, {"x": (64, 8)}])
def test_a_difference_that_shows_only_in_the_shipped_file_is_refused(middle, fixed_sizes):
    found = compared(feed_forward(middle=middle), feed_forward(middle="Ceil"), fixed_sizes)
    assert found.is_equal is False
    assert "more than rounding" in found.message


def test_what_fixing_the_sizes_alone_changes_is_no_fault_of_the_rewrite(monkeypatch):
    class FusesOtherwise(comparison.Session):
        def __init__(self, model, folder, **deployed):
            super().__init__(model, folder, **deployed)
            self.factor = 1.5 if deployed and model.graph.input[0].type.tensor_type.shape.dim[0].dim_value else 1

        def run(self, inputs):
            return {name: data.of(data.array() * self.factor) for name, data in super().run(inputs).items()}

    monkeypatch.setattr(comparison, "Session", FusesOtherwise)
    original = feed_forward("rows")
    found = compared(original, feed_forward(), {original.graph.input[0].name: (64, 8)}, dims={"rows": 64})
    assert found.is_equal
    assert "From the original with its sizes fixed, it differs by 0." in found.message


def test_the_users_inputs_are_the_ones_that_run(tmp_path, capsys):
    path, inputs = save(tmp_path, parse(TOKENS)), tmp_path / "inputs.npz"
    command = ["shrink", str(path), "--inputs", str(inputs), "-o", str(tmp_path / "small.onnx")]
    ones = np.ones((1, 64), np.int32)
    np.savez(inputs, ids=ones * 500, attention_mask=ones, table=np.ones((500, 2)))
    assert main(command) == 2
    assert "--inputs are of no use with the original" in capsys.readouterr().err
    assert not (tmp_path / "small.onnx").exists()
    np.savez(inputs, ids=ones * 499, attention_mask=ones, table=np.ones((500, 2)))
    assert main(command) == 0
    assert main([*command[:-1], str(inputs)]) == 2


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({}, "no array for input 'n'"),
        ({"n": [1, 2], "m": [1]}, "an array 'm'"),
        ({"n": [1, 2, 3]}, "in the shape 3, but the model is planned for 2"),
        ({"n": [0.5, 1]}, "as float64"),
        ({"n": [1, 300]}, "does not convert"),
        ({"n": np.array([None, None])}, "not a file of numeric arrays"),
        (None, "not a file of numeric arrays"),
    ],
)
def test_unusable_inputs_are_refused_by_name(tmp_path, arrays, words):
    path = tmp_path / "inputs.npz"
    path.write_text("no archive") if arrays is None else np.savez(path, **arrays)
    with pytest.raises(engine.InputError, match=words) as refusal:
        checked_inputs(path, inference_for(parse("g (uint8[2] n) => (uint8[2] y) { y = Identity(n) }")))
    assert refusal.value.file == str(path)


def test_a_huge_input_is_not_made_and_the_search_is_kept(monkeypatch):
    monkeypatch.delattr(running, "plausible_inputs")
    result = engine.shrink(engine.load(feed_forward(2**26)), engine.Options(effort=0.05))
    assert len(result.content) < 2**20
    assert result.regions
    assert not result.verified
    assert "would take about" in result.verification


def test_an_endless_loop_runs_out_of_time_once(monkeypatch):
    monkeypatch.setattr(processes, "MOST_SECONDS", 2)
    result = engine.shrink(engine.load(parse(ENDLESS)))
    assert (result.verified, result.after) == (False, result.before)
    assert "did not finish" in result.verification


def test_an_endless_loop_can_be_stopped():
    stop, started = threading.Event(), time.monotonic()
    result = engine.shrink(
        engine.load(parse(ENDLESS)), stop=stop, on_progress=lambda _: threading.Timer(1, stop.set).start()
    )
    assert not result.verified
    assert time.monotonic() - started < processes.LEAST_SECONDS / 2


def test_a_full_temporary_folder_costs_only_the_runs(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setattr("tempfile._candidate_tempdir_list", lambda: [str(tmp_path / "missing")])
    result = engine.shrink(engine.load(feed_forward(8192)))
    assert result.regions
    assert any("TMPDIR" in note for note in result.notes)
