"""What `ends.py` runs in a process of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from tflite_micro import runtime

from engine.deploy.tflite.interpreter_process import seeded_input
from engine.ir.ends import End, Ends
from engine.ops.quantization import rounded


def differing_outputs(given: bytes, edited: bytes, ends: Ends, arena: int, invocations: int, seed: int) -> list[int]:
    """The edited model is fed and read as the user is told to."""
    old, new = (runtime.Interpreter.from_bytes(content, arena_size=arena) for content in (given, edited))
    random, differing = np.random.default_rng(seed), set()
    for invocation in range(invocations):
        for index, end in enumerate(ends.inputs):
            shape = old.get_input_details(index)["shape"]
            values = seeded_input(shape, np.dtype(end.dtype), invocation, random)
            before, values = _pair(end, values, random) if end.is_changed else (values, values)
            old.set_input(before, index)
            new.set_input(values, index)
        old.invoke()
        new.invoke()
        for index, end in enumerate(ends.outputs):
            found = _real(end, new.get_output(index)).astype(end.was) if end.is_changed else new.get_output(index)
            if found.tobytes() != old.get_output(index).tobytes():
                differing.add(index)
    return sorted(differing)


def _pair(end: End, near: NDArray[Any], random: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    """An input for the given model, and what firmware makes of it. Floats lie between the steps, and past the ends."""
    if end.was == "uint8":
        return (near.astype(np.int16) + 128).astype(np.uint8), near
    assert end.scale is not None and end.zero_point is not None
    reals = np.asarray(_real(end, near) + end.scale * random.uniform(-2, 2, near.shape), np.float32)
    limits = np.iinfo(end.dtype)
    steps = rounded(reals / np.float32(end.scale)) + end.zero_point
    return reals, np.asarray(np.clip(steps, limits.min, limits.max), end.dtype)


def _real(end: End, values: NDArray[Any]) -> NDArray[np.float64]:
    assert end.scale is not None and end.zero_point is not None
    return np.asarray(end.scale * (values.astype(np.float64) - end.zero_point))
