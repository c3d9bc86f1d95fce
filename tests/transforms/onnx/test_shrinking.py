"""Cutting ONNX models. These are too small for a cut to show in a process, so the tightest one found is taken."""

import numpy as np
import onnx
import pytest

import engine
from engine.transforms.offers import DifferentResultsError
from engine.transforms.onnx import running
from engine.transforms.onnx.routes import pointwise, table
from tests.formats.onnx.models import EXAMPLES, parse
from tests.transforms.onnx.networks import (
    KINDS,
    Builder,
    feed_forward,
    forced,
    largest_difference,
    outputs_of,
    randomly_cut,
    rewriter_for,
    tightest,
)


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr(running, "call", lambda function, *arguments, **_: function(*arguments))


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
    result = tightest(model)
    assert result.verified
    assert result.plan.peak < result.original.peak
    assert result.extra_work <= 0.1
    assert_same_results(model, result.content)


@pytest.mark.parametrize(("opset", "has_scan"), [(7, False), (9, True), (21, True)])
def test_equal_chunks_become_a_scan_where_the_operator_set_has_one(opset, has_scan):
    model = feed_forward(opset=opset)
    result = tightest(model)
    assert result.plan.peak < result.original.peak / 5
    assert result.notes == ()
    assert ("Scan" in operators(result.content)) == has_scan
    onnx.checker.check_model(result.content, full_check=True)
    assert_same_results(model, result.content)


def test_weights_are_shared():
    model = KINDS["images"](4)
    sizes = [len(each.raw_data) for each in onnx.load_from_string(tightest(model).content).graph.initializer]
    assert sum(size for size in sizes if size > 64) <= sum(len(each.raw_data) for each in model.graph.initializer)


def test_a_large_constant_node_keeps_its_value():
    model = feed_forward()
    weight = onnx.numpy_helper.from_array(np.random.default_rng(0).random((64, 256), np.float32))
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["large"], value=weight))
    model.graph.node[2].CopyFrom(onnx.helper.make_node("Add", ["t0", "large"], ["t1"]))
    result = tightest(model)
    assert result.regions
    assert_same_results(model, result.content)


@pytest.mark.parametrize("is_there", [True, False])
def test_external_data_stays_external(tmp_path, is_there):
    path = tmp_path / "model.onnx"
    onnx.save(feed_forward(), path, save_as_external_data=True, location="weights.bin")
    if not is_there:
        (tmp_path / "weights.bin").unlink()
    result = tightest(path)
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
    result = tightest(model)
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
    rewriter = rewriter_for(model)
    assert_same_results(model, forced(rewriter, 2, 4, 0, 5).content)


@pytest.mark.parametrize("name", EXAMPLES)
def test_control_flow_functions_and_bounds_survive(name):
    text, sizes = EXAMPLES[name]
    result = tightest(parse(text), **sizes)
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
    result = tightest(model)
    assert result.regions
    assert_same_results(model, result.content)


def test_an_unknown_operator_is_named_as_the_reason():
    result = tightest(feed_forward(middle="MeanVarianceNormalization", axes=[0, 1]))
    assert not result.regions
    assert "no exact way to cut this MeanVarianceNormalization" in result.reason


def test_a_tensor_that_the_user_keeps_still_exists():
    assert "t0" in tightest(feed_forward(), engine.Options(keep="t0")).plan.model.content.tensors


@pytest.mark.parametrize("lever", ["in_place", "reorder"])
def test_levers_combine_with_cuts(lever):
    assert tightest(feed_forward(), engine.Options(**{lever: True})).regions


def test_a_wrong_rewrite_is_refused(monkeypatch):
    monkeypatch.setitem(table.RULES, "CumSum", pointwise.elementwise)
    model = feed_forward(middle="CumSum")
    model.graph.node[1].input.append("axis")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(0), "axis"))
    with pytest.raises(DifferentResultsError, match="more than rounding"):
        tightest(model)


def test_the_face_detector_plans_at_least_one_and_a_half_times_smaller(public_data):
    result = tightest(public_data / "onnx/ultraface_rfb_320.onnx")
    assert result.verified
    assert 1.5 * result.plan.peak <= result.original.peak
