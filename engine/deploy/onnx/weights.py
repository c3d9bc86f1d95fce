"""Loading weights, which only a run does."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, checker

from engine.base.errors import InputError
from engine.deploy.onnx.runtime import Data
from engine.formats.onnx.network import Weight
from engine.formats.onnx.values import weight_array


def load_weight(name: str, weight: Weight, folder: Path) -> Data:
    if not isinstance(weight, TensorProto):
        indices, elements = (load_weight(name, part, folder).array() for part in (weight.indices, weight.values))
        dense = np.zeros(weight.dims, dtype=elements.dtype)
        dense.put(indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape), elements)
        return Data.of(dense)
    copy = TensorProto()  # loading external data would keep it in the model
    copy.CopyFrom(weight)
    try:
        return Data.of(weight_array(name, copy, str(folder)))
    except (checker.ValidationError, OSError) as error:
        raise InputError(f"weight {name!r} cannot be loaded: {error}") from error
