"""Small models with weights of any size."""

import numpy as np
import onnx

from engine.formats.onnx.reader import inference_of
from engine.runtimes.onnxruntime.footprint import computed
from engine.runtimes.onnxruntime.settings import DEFAULTS
from tests.formats.onnx.models import parse

MIB = 2**20


def with_weights(text, opset=21, dtype=np.float32, **shapes):
    model = parse(text, opset)
    for name, shape in shapes.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, dtype), name))
    return model


def saved(folder, model, beside=False):
    path = folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=beside, location="model.data")
    return path


def footprint_of(model, settings=DEFAULTS):
    """The computed figure for a session with these settings."""
    return computed(model, inference_of(model.source, model.sizes), settings, {})
