"""Seeded inputs that keep a network's values off the ends of their ranges."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.ops.operator import Operand, Shape

# Run by run: the loudness, and whether it swings around real zero, as sound does, or mid-range, as a picture does.
_KINDS_OF_RUN = ((1.0, False), (0.5, True), (0.25, False), (0.1, True))
_NOISE = 0.4  # its share; the rest is smooth


class Run(NamedTuple):
    inputs: Sequence[NDArray[Any]]
    is_first: bool  # of a stream, so the state is reset before it


def seeded_runs(inputs: Sequence[Operand], streams: Sequence[int], seed: int) -> list[Run]:
    """`streams` gives the number of runs in each."""
    random = np.random.default_rng(seed)
    starts = [position == 0 for length in streams for position in range(length)]
    return [Run([_values(each, run, random) for each in inputs], is_first) for run, is_first in enumerate(starts)]


def _values(tensor: Operand, run: int, random: np.random.Generator) -> NDArray[Any]:
    dtype = np.dtype(tensor.dtype)
    if dtype.kind == "b" or (dtype.kind != "f" and dtype.itemsize > 2 and not tensor.quantization):
        return np.asarray(random.integers(0, 2, tensor.shape), dtype)  # perhaps indices, so only the safest
    loudness, is_centred = _KINDS_OF_RUN[run % len(_KINDS_OF_RUN)]
    signal = loudness * _signal(tensor.shape, random)
    if dtype.kind == "f":
        return np.asarray(4 * signal if is_centred else 0.5 + signal / 2, dtype)
    limits = np.iinfo(dtype if dtype.itemsize <= 2 else "int16")
    swing = (limits.max - limits.min) / 2
    centre = limits.min + swing
    if is_centred:
        centre = min(max(tensor.zero_point, limits.min + loudness * swing), limits.max - loudness * swing)
    return np.asarray(np.clip(np.rint(centre + swing * signal), limits.min, limits.max), dtype)


def _signal(shape: Shape, random: np.random.Generator) -> NDArray[np.float32]:
    """Within -1 and 1. Noise alone would average out, and leave the deep layers the same values everywhere."""
    phase = np.zeros((), np.float32)
    for length in shape:
        phase = np.add.outer(phase, np.cumsum(random.normal(0, 3 / max(length, 1) ** 0.5, length), dtype=np.float32))
    noise = 2 * random.random(shape, np.float32) - 1
    return np.asarray((1 - _NOISE) * np.sin(phase) + _NOISE * noise, np.float32)
