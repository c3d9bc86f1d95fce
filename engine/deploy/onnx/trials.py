"""Seeded inputs for a run, as plain bytes."""

from collections.abc import Iterator

from engine.deploy.onnx.runtime import Data
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.samples import sample_inputs


def seeded_inputs(inference: Inference, seed: int) -> Iterator[dict[str, Data]]:
    for inputs in sample_inputs(inference, seed):
        yield {name: Data.of(array) for name, array in inputs.items()}
