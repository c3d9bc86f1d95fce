"""Shrinking ONNX models from end to end."""

import json
import sys

import numpy as np
import onnx
import pytest

import engine
from engine.deploy.onnx.measuring import Measured
from engine.transforms.onnx import comparison, growth
from engine.transforms.onnx.routes import pointwise, table
from tests.formats.onnx.models import EXAMPLES, parse, save
from tests.transforms.onnx.networks import (
    KINDS,
    Builder,
    answers_for,
    forced,
    largest_difference,
    outputs_of,
    randomly_cut,
)
from workbench.cli import main


def feed_forward(rows=64, opset=17, middle="Relu", **attributes):
    """Rows of 8 numbers are widened to 256 and narrowed again."""
    build = Builder(0, [opset])
    wide = build.node("MatMul", build.input([rows, 8]), build.weight(8, 256))
    return build.model(build.node("MatMul", build.node(middle, wide, **attributes), build.weight(256, 8, terms=256)))


def quantised(dtype):
    """A QDQ model of two convolutions, with a scale for each filter."""
    build = Builder(0, [13])

    def requantised(source):
        settings = build.constant(0.05, np.float32), build.constant(3, dtype)
        return build.node("DequantizeLinear", build.node("QuantizeLinear", source, *settings), *settings)

    tensor = requantised(build.input([1, 2, 24, 24]))
    for read, made in ((2, 32), (32, 2)):
        weights = build.constant(build.numbers.integers(-20, 20, (made, read, 3, 3)), np.int8)
        settings = build.constant(np.full(made, 0.01), np.float32), build.constant([0] * made, np.int8)
        filters = build.node("DequantizeLinear", weights, *settings, axis=0)
        tensor = requantised(build.node("Conv", tensor, filters, pads=[1] * 4))
    return build.model(tensor)


def shrunk(model, options=None, **sizes):
    result = engine.shrink(engine.load(model, **sizes), options or engine.Options())
    assert result.after <= result.before
    assert result.plan.peak <= result.original.peak
    return result


def operators(content):
    return [node.op_type for node in onnx.load_from_string(content).graph.node]


def assert_same_results(model, content, **dims):
    assert largest_difference(outputs_of(model.SerializeToString(), dims), outputs_of(content, dims)) < 1e-5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_random_cuts_of_random_networks_give_equal_results(kind, seed):
    model = KINDS[kind](seed)
    contents = list(randomly_cut(model, seed, 2))
    assert len(contents) == 2
    for content in contents:
        onnx.checker.check_model(content, full_check=True)
        assert_same_results(model, content)


@pytest.mark.parametrize("kind", KINDS)
def test_a_random_network_shrinks(kind):
    model = KINDS[kind](4)
    result = shrunk(model)
    assert result.verified
    assert result.plan.peak < result.original.peak
    assert result.extra_work <= 0.1
    assert_same_results(model, result.content)


@pytest.mark.parametrize(("opset", "has_scan"), [(7, False), (9, True), (21, True)])
def test_equal_chunks_become_a_scan_where_the_operator_set_has_one(opset, has_scan):
    model = feed_forward(opset=opset)
    result = shrunk(model)
    assert result.plan.peak < result.original.peak / 5
    assert ("Scan" in operators(result.content)) == has_scan
    onnx.checker.check_model(result.content, full_check=True)
    assert_same_results(model, result.content)


def test_the_command_fixes_dimensions_and_says_so(tmp_path, capsys):
    model, out = feed_forward(rows="tokens"), tmp_path / "small.onnx"
    assert main(["shrink", str(save(tmp_path, model)), "--dim", "tokens=96", "-o", str(out), "--json"]) == 0
    summary, graph = json.loads(capsys.readouterr().out), onnx.load(out).graph
    assert summary["verified"]
    assert "now fixed" in summary["notes"][0]
    assert "tokens=96" in summary["notes"][0]
    assert [dim.dim_value for dim in graph.input[0].type.tensor_type.shape.dim] == [96, 8]
    assert summary["after"] == engine.plan(engine.load(out)).ram.total < summary["before"]
    assert main(["check", str(out)]) == 0
    assert_same_results(model, out.read_bytes(), tokens=96)


def test_a_budget_takes_the_cheapest_model_that_fits():
    smallest = shrunk(feed_forward())
    budget = (smallest.before + smallest.after) // 2
    result = shrunk(feed_forward(), engine.Options(ram=budget))
    assert smallest.after <= result.after <= budget
    assert shrunk(feed_forward(), engine.Options(ram=100)).fits is False


def test_weights_are_shared():
    model = KINDS["images"](4)
    sizes = [len(each.raw_data) for each in onnx.load_from_string(shrunk(model).content).graph.initializer]
    assert sum(size for size in sizes if size > 64) <= sum(len(each.raw_data) for each in model.graph.initializer)


def test_a_large_constant_node_keeps_its_value():
    model = feed_forward()
    weight = onnx.numpy_helper.from_array(np.random.default_rng(0).random((64, 256), np.float32))
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["large"], value=weight))
    model.graph.node[2].CopyFrom(onnx.helper.make_node("Add", ["t0", "large"], ["t1"]))
    result = shrunk(model)
    assert result.regions
    assert_same_results(model, result.content)


@pytest.mark.parametrize("is_there", [True, False])
def test_external_data_stays_external(tmp_path, is_there):
    path = tmp_path / "model.onnx"
    onnx.save(feed_forward(), path, save_as_external_data=True, location="weights.bin")
    if not is_there:
        (tmp_path / "weights.bin").unlink()
    result = shrunk(path)
    assert result.regions
    assert result.verified == is_there
    assert "'weights.bin'" in result.notes[0]
    assert len(result.content) < 8 * 256 * 4
    if is_there:
        (tmp_path / "small.onnx").write_bytes(result.content)
        assert_same_results(feed_forward(), str(tmp_path / "small.onnx"))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantised_convolutions_stay_fused(dtype):
    model = quantised(dtype)
    result = shrunk(model)
    assert result.plan.peak < result.original.peak / 1.5
    assert "Conv" not in {node.op for node in result.plan.model.content.nodes}
    assert any("uint8" in note for note in result.notes) == (dtype is np.int8)
    onnx.checker.check_model(result.content, full_check=True)
    assert_same_results(model, result.content)


def test_a_slice_of_dequantised_values_loads_in_the_runtime():
    model = parse("""
        g (float[8, 4] x) => (float[8, 4] y) <float s = {0.05}, int8 z = {3}> {
            q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  a = Sin(d)  y = Add(a, d)
        }""")
    answers = answers_for(model)
    assert_same_results(model, forced(answers, 2, 4, 0, 5).content)


@pytest.mark.parametrize("name", EXAMPLES)
def test_control_flow_functions_and_bounds_survive(name):
    text, sizes = EXAMPLES[name]
    result = shrunk(parse(text), **sizes)
    assert result.regions or result.reason
    assert result.verified == (name != "random")


def test_a_region_beside_a_branch_and_inside_a_function():
    model = parse("""
        g (float[64, 1] x, float[1, 256] w, bool flag) => (float[64, 1] y) {
            narrow = local.Spread(x, w)
            y = If(flag) <
                then_branch = a () => (float[64, 1] r) { r = Neg(narrow) },
                else_branch = b () => (float[64, 1] r) { r = Add(narrow, x) }
            >
        }
        <domain: "local", opset_import: ["": 21]>
        Spread (a, b) => (c) { wide = Mul(a, b)  bent = Sin(wide)  back = Transpose(b)  c = MatMul(bent, back) }""")
    result = shrunk(model)
    assert result.regions
    assert_same_results(model, result.content)


def test_an_unknown_operator_is_named_as_the_reason():
    result = shrunk(feed_forward(middle="MeanVarianceNormalization", axes=[0, 1]))
    assert not result.regions
    assert "no exact way to cut this MeanVarianceNormalization" in result.reason


def test_a_tensor_that_the_user_keeps_still_exists():
    assert "t0" in shrunk(feed_forward(), engine.Options(keep="t0")).plan.model.content.tensors


@pytest.mark.parametrize("lever", ["in_place", "reorder"])
def test_levers_combine_with_cuts(lever):
    assert shrunk(feed_forward(), engine.Options(**{lever: True})).regions


@pytest.mark.parametrize("middle", ["Relu", "Floor"])
def test_a_difference_that_shows_only_with_the_runtimes_optimisations_is_refused(monkeypatch, middle):
    class Faulty(comparison.Session):
        def __init__(self, model, folder, optimised=False):
            super().__init__(model, folder, optimised=optimised)
            self.is_faulty = optimised and any(node.op_type in ("Scan", "Slice") for node in model.graph.node)

        def run(self, inputs):
            results = super().run(inputs)
            return {name: data.of(data.array() * 1.1) for name, data in results.items()} if self.is_faulty else results

    monkeypatch.setattr(comparison, "Session", Faulty)
    assert "more than rounding" in shrunk(feed_forward(middle=middle)).notes[-1]


def test_a_wrong_rewrite_is_refused(monkeypatch):
    monkeypatch.setitem(table.RULES, "CumSum", pointwise.elementwise)
    model = feed_forward(middle="CumSum")
    model.graph.node[1].input.append("axis")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(0), "axis"))
    assert "more than rounding" in shrunk(model).notes[-1]


def test_without_the_runtime_it_says_that_nothing_ran(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    result = shrunk(feed_forward())
    assert result.regions
    assert not result.verified
    assert "needs ONNX Runtime" in result.verification


@pytest.mark.skipif(sys.platform != "linux", reason="resident memory is measured on Linux")
def test_a_large_saving_is_measured_in_the_runtime():
    result = shrunk(feed_forward(rows=8192))
    assert "resident memory" in result.verification
    assert "undoes" not in result.verification


@pytest.mark.parametrize(("after", "words"), [(2**26, "undoes the saving"), (2**25 - 2**20, "undoes most")])
def test_the_user_is_told_where_the_runtime_undoes_the_saving(monkeypatch, after, words):
    figures = iter([2**25, after])
    monkeypatch.setattr(growth, "measure", lambda *_: Measured(0, 0, 0, next(figures), 0))
    assert words in shrunk(feed_forward(rows=4096)).verification


def test_the_face_detector_plans_at_least_one_and_a_half_times_smaller(public_data):
    result = shrunk(public_data / "onnx/ultraface_rfb_320.onnx")
    assert result.verified
    assert 1.5 * result.plan.peak <= result.original.peak
