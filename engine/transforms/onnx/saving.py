"""Letting ONNX Runtime optimise a model once and save the result, so that no later session has to."""

import platform
from pathlib import Path
from typing import NamedTuple

import onnx

from engine.formats.onnx.network import Network
from engine.formats.onnx.stored import drop_plan
from engine.transforms.onnx import weights
from engine.transforms.onnx.writing import encoded


class SavedModel(NamedTuple):
    content: bytes
    data: bytes  # of the file of weights that it names; empty if it has them inside
    tied_to: str


def optimised(content: bytes, weights_folder: Path, scratch: Path, location: str, least_moved: int) -> SavedModel:
    """Runs in a process of its own."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.optimized_model_filepath = str(scratch / "saved.onnx")
    entries = {
        "session.model_external_initializers_file_folder_path": str(weights_folder),
        # Without a file of its own, the result would go on naming the old ones.
        "session.optimized_model_external_initializers_file_name": "saved.data",
        "session.disable_prepacking": "1",
    }
    for key, value in entries.items():
        options.add_session_config_entry(key, value)
    onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=False)
    # The runtime may give a tensor in a subgraph the name of an outer one, and would then refuse its own file.
    model = Network(onnx.load(options.optimized_model_filepath)).model
    drop_plan(model)
    is_worth_moving = sum(map(weights.size_of, weights.movable(model))) >= least_moved
    data = weights.move_beside(model, location) if is_worth_moving else b""
    tied_to = (
        f"{platform.machine()} processors with the same vector instructions as this one, and ONNX Runtime "
        f"{onnxruntime.__version__} on the CPU. For any other, shrink the original again there."
    )
    return SavedModel(encoded(model), data, tied_to)
