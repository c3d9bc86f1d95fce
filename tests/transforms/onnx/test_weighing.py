"""Which means `shrink` takes for an ONNX model, and what it writes."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import engine
from engine.runtimes.onnxruntime.measuring import Measured, RunFailedError
from engine.transforms.onnx import running
from engine.transforms.onnx.observed import with_measurement
from engine.transforms.onnx.routes import pointwise, table
from tests.formats.onnx.models import parse, save
from tests.transforms.onnx.networks import Builder, feed_forward, largest_difference, outputs_of
from workbench.cli import main

MIB = 2**20
TOKENS = {"tokens": 1536}
ATTENTION = """
    g (float[tokens, 8] x) => (float[tokens, 8] y) {
        t = Transpose(x)  s = MatMul(x, t)  p = Softmax(s)  y = MatMul(p, x)
    }"""
DEPLOYED = """
import sys, numpy, onnxruntime
def resident(field):
    return 1024 * int(open("/proc/self/status").read().partition(field + ":")[2].split()[0])
start = resident("VmRSS")
options = None
exec(sys.argv[2])
session = onnxruntime.InferenceSession(sys.argv[1], options)
(first,) = session.get_inputs()
feeds = {first.name: numpy.ones(first.shape, "float32")}
for _ in range(4):
    results = session.run(None, feeds)
print(resident("VmHWM") - start)
"""


def heavy(rows=4, layers=4):
    """Its weights take 4 MiB a layer."""
    build = Builder(0, [17])
    tensor = build.input([rows, 1024])
    for _ in range(layers):
        tensor = build.node("Relu", build.node("MatMul", tensor, build.weight(1024, 1024, terms=1024)))
    return build.model(tensor)


def convolutions():
    """The runtime lays their weights out anew while it loads."""
    build = Builder(0, [17])
    tensor = build.input([1, 256, 4, 4])
    for _ in range(4):
        tensor = build.node("Relu", build.node("Conv", tensor, build.weight(256, 256, 3, 3, terms=2304), pads=[1] * 4))
    return build.model(tensor)


def growth(path, lines=()):
    return int(subprocess.check_output([sys.executable, "-c", DEPLOYED, path, "\n".join(lines)]))


def is_cut(source):
    return any(node.op_type in ("Scan", "Slice") for node in onnx.load_from_string(source.content[:]).graph.node)


@pytest.fixture
def measuring(monkeypatch):
    """Takes MiB for the original, for it under other options, and for a cut. They stay below every computed figure."""
    monkeypatch.setattr(running, "call", lambda function, *arguments, **_: function(*arguments))

    def install(given=12, uncut=9, cut=5, cut_seconds=0.1):
        def measure(source, sizes, settings, *_, **__):
            if is_cut(source) and cut is None:
                raise RunFailedError("refused")
            peak = cut if is_cut(source) else given if settings.memory_pattern else uncut
            return Measured(int(peak * MIB), 0, 0, cut_seconds if is_cut(source) else 0.1)

        monkeypatch.setattr(running, "measure", measure)

    return install


def shrunk(model=None, **options):
    loaded = engine.load(model) if model else engine.load(parse(ATTENTION), dims=TOKENS)
    return engine.shrink(loaded, engine.Options(**options))


def test_the_files_and_lines_of_the_command_give_its_figure_in_a_fresh_process(tmp_path, capsys):
    path, out = save(tmp_path, heavy()), tmp_path / "elsewhere" / "small.onnx"
    out.parent.mkdir()
    assert main(["shrink", str(path), "-o", str(out), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["verified"]
    assert summary["written"] == [str(out), f"{out}.data"]
    assert out.stat().st_size < MIB
    before, after = growth(path), growth(out, summary["session_options"])
    assert after <= summary["after"] < summary["before"]
    assert after < 0.9 * before
    assert largest_difference(outputs_of(str(path)), outputs_of(str(out))) < 1e-5
    assert main(["check", str(out)]) == 0


def test_a_file_that_the_runtime_optimised_is_said_to_be_tied(tmp_path):
    model = convolutions()
    result = shrunk(model)
    (tied,) = [each for each in (result.choice, *result.choices) if each.usage.tied_to]
    assert "processors" in tied.usage.tied_to
    assert "ORT_DISABLE_ALL" in tied.usage.session_options[-1]
    assert tied.measured.peak < result.measured_before.peak
    built = tied.build()
    assert built.verified
    assert largest_difference(outputs_of(model.SerializeToString()), outputs_of(built.content)) < 1e-5


def test_content_is_a_whole_model_where_the_files_are_two(measuring, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "measure", lambda source, *_, **__: Measured(len(source.content), 0, 0, 0.1))
    model = heavy(layers=2)
    result = shrunk(model)
    for name, content in result.files.items():
        (tmp_path / name).write_bytes(content)
    name, _weights = result.files
    expected = outputs_of(model.SerializeToString())
    assert largest_difference(expected, outputs_of(str(tmp_path / name))) == 0
    assert largest_difference(expected, outputs_of(result.content)) == 0


def test_a_clear_gain_fixes_the_sizes_and_the_open_model_is_offered_too(measuring, tmp_path, capsys):
    measuring(cut_seconds=0.12)
    model, out = parse(ATTENTION), tmp_path / "small.onnx"
    assert main(["shrink", str(save(tmp_path, model)), "--dim", "tokens=1536", "-o", str(out), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["verified"], summary["fixes_sizes"], summary["measured"]["seconds"]) == (True, True, 0.12)
    assert "tokens=1536" in summary["notes"][0]
    assert [dim.dim_value for dim in onnx.load(out).graph.input[0].type.tensor_type.shape.dim] == [1536, 8]
    left_open = [each for each in summary["choices"] if not each["fixes_sizes"]]
    assert [each["measured"] for each in left_open] == [{"peak": size * MIB, "seconds": 0.1} for size in (12, 9)]
    session = ("no-memory-pattern",) if summary["session_options"] else ()
    assert summary["after"] == engine.plan(engine.load(out), engine.Options(session=session)).ram.total


@pytest.mark.parametrize("cut", [{"cut": 8.4}, {"cut_seconds": 0.3}])
def test_a_small_gain_or_a_slow_cut_leaves_the_sizes_open(measuring, cut):
    measuring(**cut)
    result = shrunk()
    assert (result.regions, result.usage.means) == ((), ("no memory pattern",))
    assert onnx.load_from_string(result.content).graph.input[0].type.tensor_type.shape.dim[0].dim_param == "tokens"
    assert any(each.regions and each.measured for each in result.choices)
    assert "gain too little" in result.reason


@pytest.mark.parametrize("cut", [14, None])
@pytest.mark.parametrize("options", [{}, {"ram": "1MiB"}, {"capacity": "2MiB"}])
def test_what_measures_worse_or_does_not_run_is_never_offered(measuring, cut, options):
    measuring(uncut=13, cut=cut)
    result = shrunk(**options)
    assert (result.after, result.usage.means, result.regions, result.choices) == (result.before, (), (), ())


def test_a_budget_takes_the_cheapest_means_that_fits(measuring):
    measuring()
    smallest = shrunk()
    (uncut,) = [each for each in smallest.choices if each.usage.means and not each.regions]
    assert shrunk(ram=smallest.before).usage.means == ()
    assert shrunk(ram=uncut.ram).usage.means == ("no memory pattern",)
    tight = shrunk(ram=uncut.ram - MIB)
    assert tight.regions
    assert tight.judgement.outcome == "fits"
    assert shrunk(ram=100).fits is False


def test_the_figure_is_never_below_the_measurement_and_can_be_it(measuring):
    measuring(given=900, uncut=800, cut=500)
    result = shrunk(ram="400MiB")
    assert (result.before, result.after, result.fits) == (900 * MIB, 500 * MIB, False)
    measuring()
    result = shrunk(measure=True)
    assert result.plan.ram.is_measured
    assert 12 * MIB <= result.before < 14 * MIB
    assert 5 * MIB <= result.after < 6 * MIB


def test_a_rewrite_that_fails_its_comparison_gives_way_to_the_next_best(measuring, monkeypatch):
    measuring()
    monkeypatch.setitem(table.RULES, "CumSum", pointwise.elementwise)
    model = feed_forward(8192, middle="CumSum")
    model.graph.node[1].input.append("axis")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(0), "axis"))
    result = shrunk(model)
    assert (result.verified, result.regions) == (True, ())
    assert "more than rounding" in result.notes[-1]


def test_a_kernel_with_a_large_scratch_is_cut(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    build = Builder(0, [17])
    spread = build.node("ConvTranspose", build.input([1, 4, 256, 256]), build.weight(4, 4, 8, 8), strides=[2, 2])
    result = shrunk(build.model(spread))
    assert result.regions
    assert result.after < result.before / 2


def test_without_the_runtime_the_figures_decide(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    result = shrunk()
    assert result.regions
    assert result.after < result.before
    assert (result.verified, result.measured) == (False, None)
    assert "needs ONNX Runtime" in result.verification
    with pytest.raises(engine.InputError, match="needs ONNX Runtime"):
        shrunk(measure=True)


def test_a_run_above_the_computed_figure_leaves_the_verdict_open():
    plan = engine.plan(engine.load(parse(ATTENTION), dims={"tokens": 8}), engine.Options(ram="1GiB"))
    runs = (Measured(plan.ram.total + more, 0, 0, 0.0) for more in (0, 1))
    assert [with_measurement(plan, run, judges=False).verdict for run in runs] == ["fits", "may fit"]


def three_convolutions():
    build = Builder(0, [17])
    tensor, depth = build.input([1, 3, 160, 160]), 3
    for channels, stride in ((32, 1), (32, 1), (8, 2)):
        weight = build.weight(channels, depth, 3, 3, terms=9 * depth)
        tensor = build.node("Relu", build.node("Conv", tensor, weight, pads=[1] * 4, strides=[stride] * 2))
        depth = channels
    return build.model(tensor)


@pytest.mark.parametrize("make", [lambda: None, three_convolutions], ids=["attention", "convolutions"])
def test_a_budget_is_met_if_a_tighter_one_is(monkeypatch, make):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    far_off = shrunk(make(), ram=100).after
    assert [shrunk(make(), ram=far_off - less).fits for less in (20_000, 1)] == [True, True]
