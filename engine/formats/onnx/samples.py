"""Seeded inputs for a run. A model's inputs have meanings that the file does not state, so several kinds are tried."""

import math
from collections.abc import Iterator

import numpy as np
from onnx import helper

from engine.base.errors import InputError
from engine.base.limits import MAX_BYTES
from engine.formats.onnx.facts import OBJECTS, Fact, format_shape
from engine.formats.onnx.inference import Inference


def sample_inputs(inference: Inference, seed: int) -> Iterator[dict[str, np.ndarray]]:
    """Random values; then with full masks; then with each one-element input at 1, 0 and what it is compared to."""
    generator = np.random.default_rng(seed)
    facts = {name: inference.facts[name] for name in inference.network.main.inputs}
    for name, fact in facts.items():
        if math.prod(filter(None, fact.shape)) > MAX_BYTES // 16:  # numpy's limit, even for an empty array
            raise InputError(
                f"cannot fill input {name!r}, whose shape {format_shape(fact.shape)} is too large", option="run"
            )
    random = {name: _random(fact, generator) for name, fact in facts.items()}
    yield random
    if masks := {name: _filled(fact, 1) for name, fact in facts.items() if "mask" in name.lower()}:
        yield random | masks
    single = [name for name, fact in facts.items() if fact.elements == 1]
    settings = [dict.fromkeys(single, 1), dict.fromkeys(single, 0)] if single else []
    settings += [{name: value} for name, value in _comparisons(inference) if name in single]
    for setting in settings:
        yield random | {name: _filled(facts[name], value) for name, value in setting.items()}


def _random(fact: Fact, generator: np.random.Generator) -> np.ndarray:
    """Wide integers are 0 or 1, which is valid as an index, a token and a mask; narrow ones are quantised values."""
    dtype = helper.tensor_dtype_to_np_dtype(fact.dtype)
    if fact.dtype == OBJECTS:
        return np.full(fact.shape, "0", dtype=object)
    if dtype in (np.int8, np.uint8):
        return generator.integers(256, size=fact.shape, dtype=np.uint8).view(dtype)
    if "int" in dtype.name or dtype == np.bool_:
        return generator.integers(2, size=fact.shape).astype(dtype)
    return generator.random(fact.shape, dtype=np.float32).astype(dtype)


def _filled(fact: Fact, value: int) -> np.ndarray:
    return np.full(fact.shape, value, dtype=helper.tensor_dtype_to_np_dtype(fact.dtype))


def _comparisons(inference: Inference) -> Iterator[tuple[str, int]]:
    """Each tensor that a branch tests for equality, with the value tested."""
    for op in inference.network.main.walk():
        if op.type == "Equal":
            for name, other in zip(op.inputs, reversed(op.inputs), strict=True):
                fact = inference.facts.get(other)
                if fact and fact.exact_value is not None and fact.elements == 1:
                    yield name, fact.exact_value.item()
