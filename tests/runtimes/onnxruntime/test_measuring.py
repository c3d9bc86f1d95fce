"""Against the runtime itself. A process varies, so only wide limits are held here; the benchmark has the figures."""

import sys
import threading

import pytest

import engine
from benchmarks.onnx_networks import generate
from engine.base.errors import InputError
from engine.base.processes import UnfinishedError
from engine.runtimes.onnxruntime import footprint, measuring
from engine.runtimes.onnxruntime.measuring import Measured, RunFailedError, measure
from engine.runtimes.onnxruntime.settings import Settings
from tests.formats.onnx.models import parse
from tests.runtimes.onnxruntime.networks import MIB, footprint_of, saved, with_weights

pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can measure it")

MEASURE = engine.Options(measure=True)
CHAIN = "g (float[n] x) => (y) { a = Sin(x)  b = Neg(a)  y = ReduceSum(b) }"
ENDLESS = """g (float[1] x) => (y) <bool on = {1}> {
    y = Loop<body = b (int64 i, bool c, float[1] s) => (d, t) { d = Identity(c)  t = Sin(s) }>("", on, x)
}"""


def chain(length=8):
    return engine.load(parse(CHAIN), dims={"n": length})


def stated_over_measured(model, **settings):
    settings = Settings(threads=2, **settings)  # however many cores the computer has
    return footprint_of(model, settings).total / measure(model.source, model.sizes, settings).peak


@pytest.mark.parametrize("seed", [2, 8, 22, 27, 36, 39, 41, 45])  # one of each kind
def test_the_figure_is_above_what_a_process_takes(tmp_path, seed):
    _, path, dims = generate(seed, tmp_path)
    assert 1 <= stated_over_measured(engine.load(path, dims=dims)) <= 2


@pytest.mark.parametrize("setting", ["memory_pattern", "prepacking", "optimises"])
def test_the_figure_holds_for_other_settings(tmp_path, setting):
    _, path, dims = generate(43, tmp_path)
    assert 1 <= stated_over_measured(engine.load(path, dims=dims), **{setting: False}) <= 2


def test_loading_counts_although_its_memory_is_freed_again():
    model = engine.load(with_weights("g (int64[1] x) => (y) { y = Gather(w, x) }", w=(9216, 1024)))
    found = measure(model.source, model.sizes)
    assert found.peak >= found.loading > 2 * 36 * MIB > found.loaded > 36 * MIB
    assert found.peak <= footprint_of(model).total


def test_a_measurement_settles_what_no_rule_covers():
    text = 'g (float[4, 2] x) => (y) { y = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b"]>(x) }'
    model = parse(text)
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    computed, run = (
        engine.plan(engine.load(model), engine.Options(ram="1GiB", measure=each)) for each in (False, True)
    )
    assert (computed.verdict, run.verdict) == ("may fit", "fits")
    assert (run.ram.is_measured, run.ram.errs_high, run.ram.unknown) == (True, False, ())


def test_a_model_is_measured_once_for_all_its_plans_and_gets_a_margin(monkeypatch):
    calls = []

    def recorded(*arguments, holds_results):
        calls.append(holds_results)
        return Measured(100 * MIB if holds_results else 90 * MIB, 20 * MIB, 20 * MIB, 0.1)

    monkeypatch.setattr(footprint, "measure", recorded)
    model = chain()
    totals = {engine.plan(model, engine.Options(measure=True, strategy=name)).ram.total for name in ("naive", "best")}
    assert calls == [True, False]
    assert len(totals) == 1
    assert 100 * MIB < totals.pop() < 110 * MIB


def test_sizes_that_depend_on_the_data_count_at_their_largest():
    text = "g (float[2000000] x) => (y) <float two = {2}> { a = Greater(x, two)  y = NonZero(a) }"  # none is selected
    assert engine.plan(engine.load(parse(text)), MEASURE).ram.parts["other inputs"] > 16_000_000


def test_state_that_grows_gets_a_second_buffer():
    model = engine.load(
        parse("g (float[1000000] past, float[1] x) => (present) { present = Concat<axis = 0>(past, x) }")
    )
    found = measure(model.source, model.sizes, shared={"present": "past"})
    assert found.peak - found.loaded == pytest.approx(8_000_000, rel=0.3)


def test_missing_weights_are_named(tmp_path):
    path = saved(tmp_path, with_weights("g (float[1, 64] x) => (y) { y = MatMul(x, w) }", w=(64, 64)), beside=True)
    (tmp_path / "model.data").unlink()
    with pytest.raises(InputError, match=r"model\.onnx: `measure` needs the weights, but 'model\.data'"):
        _ = engine.plan(engine.load(path), MEASURE).ram


def test_a_missing_runtime_is_named(monkeypatch):
    monkeypatch.setattr(measuring, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="needs ONNX Runtime"):
        _ = engine.plan(chain(), MEASURE).ram


def test_a_model_that_the_runtime_refuses_is_an_error():
    model = engine.load(parse("g (float[8] x) => (float[8] y) { y = vendor.Special(x) }"))
    with pytest.raises(RunFailedError, match="Special"):
        measure(model.source, model.sizes)


def test_a_run_that_is_too_large_is_not_started():
    with pytest.raises(InputError, match="could not run the model: its tensors would take"):
        _ = engine.plan(chain(2**36), MEASURE).ram


def test_an_endless_run_can_be_stopped():
    model, stop = engine.load(parse(ENDLESS)), threading.Event()
    threading.Timer(1, stop.set).start()
    with pytest.raises(UnfinishedError, match=r"stopped|did not finish"):
        measure(model.source, model.sizes, stop=stop)
