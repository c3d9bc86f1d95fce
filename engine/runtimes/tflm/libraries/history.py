"""How the reference kernels were before each change that bears on memory or on what can run."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from engine.runtimes.tflm.kernel import Kernel, KernelCall, KernelRefusalError
from engine.runtimes.tflm.libraries.reference import REFERENCE
from engine.runtimes.tflm.libraries.snapshots import LAST_DAY
from engine.runtimes.tflm.library import Library


class Change(NamedTuple):
    day: str  # the first on which the sources had it
    op: str
    undo: Callable[[Kernel], Kernel]  # from the kernel after the change, the one before it


def _added(day: str, op: str) -> Change:
    def refuse(call: KernelCall) -> None:
        raise KernelRefusalError(f"has no kernel in TFLite Micro before {day}")

    return Change(day, op, lambda kernel: Kernel(kernel.follows, typed=(), opens=(), prepare=refuse))


_CHANGES = (_added("2025-11-10", "DYNAMIC_UPDATE_SLICE"),)
DAYS = frozenset(change.day for change in _CHANGES)


def reference_on(day: str) -> Library:
    """As on a day since January 2025. A kernel that is the same on two days is the same object."""
    kernels = dict(REFERENCE.kernels)
    for op in {change.op for change in _CHANGES if change.day > day}:
        kernels[op] = _before(op, min(change.day for change in _CHANGES if change.op == op and change.day > day))
    return REFERENCE._replace(
        version=REFERENCE.version if day >= LAST_DAY else f"tflite-micro of {day}", kernels=kernels
    )


@cache
def _before(op: str, day: str) -> Kernel:
    kernel = REFERENCE.kernels[op]
    for change in sorted(_CHANGES, key=lambda each: each.day, reverse=True):
        if change.op == op and change.day >= day:
            kernel = change.undo(kernel)
    return kernel
