"""Runs a model in the real TFLite Micro interpreter, in a process of its own, since a bad plan can crash it."""

import threading
import time
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

from engine.base.processes import RunSize, UnfinishedError, call

INSTALL_HINT = 'pip install ".[run-tflite]"'
_SPARE_ARENA = 2**26  # the records of a 64-bit build are larger; pages that nothing touches cost nothing
_LARGEST_ARENA = 2**28  # far past any microcontroller; the plain kernels would take minutes for more
_COPIES = 3  # the arena, an input on its way in and an output on its way out; likewise the file
_WORKER = "engine.deploy.tflite.interpreter_process:digests_of_each"


class Execution(NamedTuple):
    outputs: list[list[str]]  # per invocation, a digest of each output
    seconds: float

    @property
    def ample_seconds(self) -> float:
        """A variant of this model that takes longer has a fault, such as a damaged loop counter."""
        return 30 + 10 * self.seconds


def is_installed() -> bool:
    return find_spec("tflite_micro") is not None


def execute(
    content: bytes,
    arena: int,
    *,
    invocations: int,
    seed: int,
    seconds: float | None = None,
    stop: threading.Event | None = None,
) -> Execution:
    """Load a model that needs `arena` bytes on a device, and invoke it on seeded inputs. It fails as `call` does."""
    return execute_each([content], arena, invocations=invocations, seed=seed, seconds=seconds, stop=stop)[0]


def execute_each(
    contents: Sequence[bytes],
    arena: int,
    *,
    invocations: int,
    seed: int,
    seconds: float | None = None,
    stop: threading.Event | None = None,
) -> list[Execution]:
    """One after the other in one process, which takes as long to start as a large model to run."""
    if arena > _LARGEST_ARENA:
        raise UnfinishedError(f"its arena would take {arena:,} bytes, and a run may have {_LARGEST_ARENA:,}")
    size, room = RunSize(_COPIES * arena, _COPIES * sum(map(len, contents))), 2 * arena + _SPARE_ARENA
    start = time.monotonic()
    found = call(_WORKER, contents, room, invocations, seed, size=size, seconds=seconds, stop=stop)
    return [Execution(outputs, time.monotonic() - start) for outputs in found]
