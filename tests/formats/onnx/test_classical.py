import onnx
import pytest

import engine
from tests.formats.onnx.models import parse

LINEAR = "ai.onnx.ml.LinearClassifier<coefficients = [1.0, 1.0, 1.0, 1.0], intercepts = [0.0, 0.0], {labels}>"


def classical(text):
    model = parse(text)
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    return model


@pytest.mark.parametrize(
    ("labels", "keys", "left_out"),
    [
        ("classlabels_ints = [0, 1]", "classlabels_int64s = [0, 1]", "'maps' (ZipMap), 'y' (Identity)."),
        ('classlabels_strings = ["a", "b"]', 'classlabels_strings = ["a", "b"]', "'label' (LinearClassifier), 'maps'"),
    ],
)
def test_the_tensors_of_a_classifier_are_planned_and_its_maps_are_unknown(labels, keys, left_out):
    nodes = f"label, p = {LINEAR.format(labels=labels)}(x)  maps = ai.onnx.ml.ZipMap<{keys}>(p)  y = Identity(maps)"
    model = engine.load(classical(f"g (float[100, 2] x) => (label, y) {{ {nodes} }}"))
    plan = engine.plan(model, engine.Options(ram="1GiB"))
    assert model.content.tensors["p"].shape == (100, 2)
    assert plan.verdict == "may fit"
    assert left_out in plan.ram.unknown[0]


def test_a_map_may_be_an_input():
    model = classical(
        'g (x) => (float[1, 3] y) { y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b", "c"]>(x) }'
    )
    values = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    model.graph.input[0].type.CopyFrom(onnx.helper.make_map_type_proto(onnx.TensorProto.STRING, values))
    loaded = engine.load(model)
    assert loaded.content.tensors["y"].shape == (1, 3)
    assert "'x' (an input)" in loaded.not_counted[-1]
