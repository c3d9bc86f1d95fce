"""Each kernel library has its own scratch, so a rewrite that gains with one can lose with another."""

import time
from collections.abc import Iterator

from engine.formats.tflite.reader import parsed
from engine.planning.result import Plan
from engine.runtimes.tflm.arena import Arena, arena_for
from engine.runtimes.tflm.libraries.table import LIBRARIES
from engine.runtimes.tflm.preparation import prepare


def with_other_libraries(original: Plan, rewritten: Plan, deadline: float | None) -> Iterator[str]:
    """Cautions, as sentences."""

    def arena(plan: Plan, kernels: str) -> Arena:
        file = parsed(plan.model.source)[0]
        return arena_for(prepare(file, kernels, original.options.operator_bytes), file.offsets)

    worse = []
    for other in (name for name in LIBRARIES if name != original.ram.kernels):
        if deadline and time.monotonic() > deadline:
            yield "The time limit left no room to try this file with every other kernel library."
            break
        new = arena(rewritten, other)
        if (new.total <= original.peak and not new.failure) or (old := arena(original, other)).failure:
            continue
        if new.failure:
            yield f"Unlike the original, this file cannot run with the {other} kernels: {new.failure}"
        elif new.total > old.total:
            worse.append(f"{other} ({new.total:,} bytes instead of {old.total:,})")
    if worse:
        yield f"This file needs more than the original with {' and '.join(worse)}. Shrink for the kernels you use."
