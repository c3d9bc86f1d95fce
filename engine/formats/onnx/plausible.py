"""Seeded inputs that are like real ones, as far as the graph shows what each input is for."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from onnx import AttributeProto

from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Op
from engine.formats.onnx.samples import sample_inputs

# These hand on the values of their first input unchanged.
_MOVING = ("Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
_GATHERING = ("Gather", "com.microsoft.GatherBlockQuantized")
_EMBEDDING = "com.microsoft.EmbedLayerNormalization"


def plausible_inputs(inference: Inference, seed: int) -> Iterator[dict[str, np.ndarray]]:
    """First tokens from all of their table, with full masks. Then the plain samples, which fewer models refuse."""
    samples = sample_inputs(inference, seed)
    first, generator = next(samples), np.random.default_rng(seed)
    readers = defaultdict(list)
    for op in inference.network.main.walk():
        for name in op.inputs:
            readers[name].append(op)
    changed = {}
    for name, array in first.items():
        if "mask" in name.lower() and array.dtype.kind in "iub":
            changed[name] = np.ones_like(array)
        elif array.dtype.kind in "iu" and (rows := min(_tables(name, readers, inference), default=0)):
            changed[name] = generator.integers(
                min(rows, np.iinfo(array.dtype).max), size=array.shape, dtype=array.dtype
            )
    if changed:
        yield first | changed
    yield first
    yield from samples


def _tables(source: str, readers: dict[str, list[Op]], inference: Inference) -> Iterator[int]:
    """The rows of each table in which these integers are looked up."""
    names = [source]
    while names:
        name = names.pop()
        for op in readers[name]:
            if op.type in _MOVING and op.input(0) == name:
                names.append(op.outputs[0])
            elif op.type in _GATHERING and op.input(1) == name and (table := inference.facts.get(op.input(0))):
                yield int(
                    table.shape[op.attribute("axis" if op.type == "Gather" else "gather_axis", AttributeProto.INT, 0)]
                )
            elif op.type == _EMBEDDING and op.input(0) == name and (table := inference.facts.get(op.input(2))):
                yield int(table.shape[0])
