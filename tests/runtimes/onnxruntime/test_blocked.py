from collections import Counter

import numpy as np
import onnx
import pytest

import engine
from engine.formats.onnx.reader import inference_of
from engine.runtimes.onnxruntime.blocked import BlockedLayout
from engine.runtimes.onnxruntime.execution import Execution
from tests.formats.onnx.models import parse

WEIGHTS = {"first": (20, 3, 1, 1), "each": (20, 1, 1, 1), "wide": (32, 20, 1, 1), "same": (32, 32, 1, 1)}


def network(nodes):
    model = parse(f"g (float[1, 3, 8, 8] x) => (y) {{ a = Conv(x, first)  {nodes} }}")
    for name, shape in WEIGHTS.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, np.float32), name))
    return model


def layout_of(model, block=16):
    loaded = engine.load(model)
    return BlockedLayout(Execution(loaded.content, inference_of(loaded.source, loaded.sizes), optimises=True), block)


def optimised(model, folder):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(folder / "optimised.onnx"), 4
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    if not any(node.op_type == "ReorderOutput" for node in onnx.load(folder / "optimised.onnx").graph.node):
        pytest.skip("this processor has no kernels for blocked channels")
    return folder / "optimised.onnx"


@pytest.mark.parametrize(("block", "channels"), [(8, 24), (16, 32)])
def test_a_convolution_writes_padded_channels_that_are_then_converted(block, channels):
    layout = layout_of(network("y = Sin(a)"), block)
    assert [fact.shape for fact in layout.facts().values()] == [(1, channels, 8, 8)]
    assert Counter(node.op for node in layout.nodes())["Reorder"] == 1


def test_weights_that_the_caller_may_replace_keep_the_plain_layout():
    model = network("y = Sin(a)")
    model.graph.input.append(onnx.helper.make_tensor_value_info("first", 1, WEIGHTS["first"]))
    assert not layout_of(model).copies


NODES = [
    "b = Relu(a)  y = Conv<group = 20>(b, each)",
    "b = Sin(a)  c = Conv(b, wide)  y = MaxPool<kernel_shape = [2, 2]>(c)",
    "b = MaxPool<kernel_shape = [2, 2]>(a)  y = Conv(b, wide)",
    "b = Conv(a, wide)  c = Conv(b, same)  d = Add(b, c)  y = Relu(d)",
    "b = Conv(a, wide)  c = Conv(b, same)  y = Concat<axis = 1>(b, c)",
    "b = Conv(a, wide)  y = Concat<axis = 1>(a, b)",
    "b = Conv(a, wide)  c = Sigmoid(b)  d = Mul(b, c)  e = Conv(d, same)  y = GlobalAveragePool(e)",
    """s = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>()
       b = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(a, "", s)
       y = Conv(b, wide)""",
]


@pytest.mark.parametrize("nodes", NODES)
def test_tensors_are_converted_where_the_runtime_converts_them(tmp_path, nodes):
    real = Counter(node.op_type for node in onnx.load(optimised(network(nodes), tmp_path)).graph.node)
    ours = Counter(node.op for node in layout_of(network(nodes)).nodes())
    assert (ours["Reorder"], ours["Add"]) == (real["ReorderInput"] + real["ReorderOutput"], real["Add"])


@pytest.mark.parametrize("nodes", NODES)
def test_a_file_that_the_runtime_saved_has_the_shapes_that_it_produces(tmp_path, nodes):
    onnxruntime = pytest.importorskip("onnxruntime")
    model = onnx.load(optimised(network(nodes), tmp_path))
    model.graph.ClearField("value_info")
    plan = engine.plan(engine.load(model))
    names = [node.output[0] for node in model.graph.node]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name != "y")
    results = onnxruntime.InferenceSession(model.SerializeToString()).run(names, {"x": np.ones((1, 3, 8, 8), "f")})
    assert [plan.model.content.tensors[name].shape for name in names] == [result.shape for result in results]
    assert not plan.ram.has_unknown_part
