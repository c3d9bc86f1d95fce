"""Seeded inputs that are like real ones, as far as the graph shows what each input is for."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from onnx import AttributeProto

from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Op
from engine.formats.onnx.samples import sample_inputs
from engine.ops.kinds import ONNX_RESHAPING

# These hand on the values of their first input unchanged.
_MOVING = (*ONNX_RESHAPING, "Cast", "Expand", "Slice", "Transpose")
_GATHERING = ("Gather", "com.microsoft.GatherBlockQuantized")
_EMBEDDING = "com.microsoft.EmbedLayerNormalization"
_LEAST_DRAWS = 3


def plausible_inputs(inference: Inference, seed: int) -> Iterator[dict[str, np.ndarray]]:
    """The samples with tokens from all of their table and full masks. Then as they are, which fewer models refuse."""
    samples, generator = list(sample_inputs(inference, seed)), np.random.default_rng(seed)
    readers = defaultdict(list)
    for op in inference.network.main.walk():
        for name in op.inputs:
            readers[name].append(op)
    whole = {name: array for name, array in samples[0].items() if array.dtype.kind in "iub"}
    masks = {name: np.ones_like(array) for name, array in whole.items() if "mask" in name.lower()}
    tokens = {name: array for name, array in whole.items() if name not in masks and array.dtype.kind != "b"}
    rows = {name: min(found) for name in tokens if (found := list(filter(None, _tables(name, readers, inference))))}

    def drawn(name: str) -> np.ndarray:
        array = tokens[name]
        return generator.integers(min(rows[name], np.iinfo(array.dtype).max), size=array.shape, dtype=array.dtype)

    if masks or rows:
        for sample in (*samples, *[samples[0]] * (_LEAST_DRAWS - len(samples))):
            yield sample | masks | {name: drawn(name) for name in rows}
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
