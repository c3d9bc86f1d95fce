"""What `interpreter.py` runs in a process of its own."""

import hashlib
from collections.abc import Sequence

import numpy as np
from tflite_micro import runtime

from engine.formats.tflite.file import read_file

_ELEMENTS_AT_ONCE = 2**20  # the generator's numbers take 8 bytes each


def seeded_input(shape: np.ndarray, dtype: np.dtype, invocation: int, random: np.random.Generator) -> np.ndarray:
    values = np.empty(shape, dtype)
    for start in range(0, values.size, _ELEMENTS_AT_ONCE):
        part = values.reshape(-1)[start : start + _ELEMENTS_AT_ONCE]
        part[:] = _noise(part.size, dtype, invocation, random)
    return values


def _noise(count: int, dtype: np.dtype, invocation: int, random: np.random.Generator) -> np.ndarray:
    """Its loudness changes from one invocation to the next, since full-scale noise saturates many models."""
    loudness = 0.5 ** (invocation % 4)
    if dtype.kind == "b":
        return np.full(count, invocation % 2 == 0)  # takes both branches of an IF
    if dtype.kind in "iu" and dtype.itemsize > 2:  # not quantised data, so perhaps indices or counts
        return random.integers(0, 2, count).astype(dtype)
    if dtype.kind in "iu":
        values = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, endpoint=True)
        return np.asarray(values * loudness).astype(dtype)
    return np.asarray(random.standard_normal(count) * loudness).astype(dtype)


def digests_of_each(contents: Sequence[bytes], arena: int, invocations: int, seed: int) -> list[list[list[str]]]:
    return [digests(content, arena, invocations, seed) for content in contents]


def digests(content: bytes, arena: int, invocations: int, seed: int) -> list[list[str]]:
    """Per invocation, a digest of every output."""
    subgraph = read_file(content).subgraphs[0]
    interpreter = runtime.Interpreter.from_bytes(content, arena_size=arena)
    random = np.random.default_rng(seed)
    found = []
    for invocation in range(invocations):
        for index in range(len(subgraph.inputs)):
            details = interpreter.get_input_details(index)
            interpreter.set_input(seeded_input(details["shape"], np.dtype(details["dtype"]), invocation, random), index)
        interpreter.invoke()
        outputs = map(interpreter.get_output, range(len(subgraph.outputs)))
        found.append([hashlib.sha256(output.tobytes()).hexdigest() for output in outputs])
    return found
