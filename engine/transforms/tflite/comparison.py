"""Running the original and the shrunk model in TFLite Micro."""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from engine.base.processes import CrashedError, OutOfTimeError, UnfinishedError
from engine.deploy.tflite import interpreter
from engine.formats.tflite.editor import renumbered, write_file
from engine.formats.tflite.file import ModelFile
from engine.transforms.dataflow import Dataflow
from engine.transforms.rewriter import Comparison, Rewritten

INVOCATIONS = 3  # on one interpreter, so that state carries over
ENOUGH_WORK = 30_000_000  # multiplications; a misplaced byte shows in one run of a model that is this large
_MOST_KEPT_BYTES = 2**26
_NO_TIME = Comparison(None, "The models were not compared, because the time limit left no room for that.")

Digests = Sequence[Mapping[int, str]]  # for each invocation, by tensor


def invocations_for(flow: Dataflow) -> int:
    has_state = any(operation.is_barrier for operation in flow.operations)
    return INVOCATIONS if has_state else min(INVOCATIONS, math.ceil(ENOUGH_WORK / max(flow.work, 1)))


class Runs(NamedTuple):
    arena: int
    invocations: int
    seed: int
    stop: threading.Event | None

    def of(self, contents: Sequence[bytes], seconds: float | None = None) -> list[interpreter.Execution]:
        arena, invocations, seed, stop = self
        return interpreter.execute_each(contents, arena, invocations=invocations, seed=seed, seconds=seconds, stop=stop)


def early_digests(original: ModelFile, flow: Dataflow, runs: Runs) -> Digests | None:
    """Of every tensor that an operation makes, since the search has yet to say which will end a region.

    None for a model that runs too quickly to be worth a process of its own, or that cannot run so.
    """
    outputs = original.subgraphs[0].outputs
    made = [tensor for each in flow.operations for tensor in each.outputs if tensor >= 0 and flow.size(tensor)]
    inner, size = [tensor for tensor in made if tensor not in outputs], sum(map(flow.size, made))
    if flow.work < ENOUGH_WORK or size > _MOST_KEPT_BYTES or not interpreter.is_installed():
        return None
    try:
        (found,) = runs._replace(arena=runs.arena + size).of([_showing(original, inner)])
    except (CrashedError, UnfinishedError):  # the comparison itself will tell
        return None
    return [dict(zip((*outputs, *inner), each, strict=True)) for each in found.outputs]


def compare_by_running(
    original: ModelFile,
    rewritten: Rewritten,
    ends: Mapping[int, str],
    runs: Runs,
    seconds: float | None = None,
    known: Digests | None = None,
) -> Comparison:
    """`ends` names the tensors that end a region. A final softmax could hide an error, so they are compared too.

    Reading them changes their lives, so that takes a run without the plan, beside the run of the file as it is.
    `seconds` is what the user's time limit leaves. With `known`, the original need not run.
    """
    if not interpreter.is_installed():
        cause = f"the TFLite Micro interpreter is not installed ({interpreter.INSTALL_HINT})"
        return Comparison(None, f"The models were not run, because {cause}.")
    if seconds == 0:
        return _NO_TIME
    started, outputs = time.monotonic(), original.subgraphs[0].outputs
    inner = [tensor for tensor in ends if tensor not in outputs]
    drafts = [_showing(rewritten.recipe, inner)] if inner and isinstance(rewritten.recipe, ModelFile) else []
    contents = [*([] if known else [_showing(original, inner)]), *drafts, rewritten.content]
    try:
        found = [each.outputs for each in runs.of(contents, seconds and max(seconds - (time.monotonic() - started), 1))]
    except (CrashedError, OutOfTimeError) as error:
        if seconds and isinstance(error, OutOfTimeError):
            return _NO_TIME
        return _blamed(error, time.monotonic() - started, _showing(original, inner), runs)
    except UnfinishedError as error:
        return Comparison(None, f"The models were not compared, for want of a run: {error}.")
    expected = [[each[tensor] for tensor in (*outputs, *inner)] for each in known] if known else found.pop(0)
    names = [f"output {position}" for position in range(len(outputs))] + [f"tensor {ends[each]!r}" for each in inner]
    for other in found:
        for digests in zip(expected, other, strict=True):
            if differing := [name for name, old, new in zip(names, *digests, strict=False) if old != new]:
                return Comparison(False, f"{', '.join(differing)} differed in TFLite Micro")
    inputs = f"{runs.invocations} random inputs" if runs.invocations > 1 else "a random input"
    also = " and the end of each region" if inner else ""
    return Comparison(True, f"Identical in TFLite Micro on {inputs}: every output{also}.")


def _blamed(failure: Exception, seconds: float, content: bytes, runs: Runs) -> Comparison:
    """The models ran in one process, which failed after that time. The original alone shows whose fault it was."""
    try:
        (original,) = runs.of([content])
    except CrashedError as error:
        return Comparison(None, f"The models were not compared: the interpreter cannot run the original ({error}).")
    except UnfinishedError as error:
        return Comparison(None, f"The models were not compared, for want of a run of the original: {error}.")
    if isinstance(failure, OutOfTimeError) and seconds < original.ample_seconds:
        return Comparison(None, f"The models were not compared, for want of a run of the new one: {failure}.")
    return Comparison(False, f"TFLite Micro cannot run it: {failure}")


def _showing(file: ModelFile, tensors: Sequence[int]) -> bytes:
    """The model without a plan, and with these tensors as further outputs."""
    main, *others = file.subgraphs
    return write_file(renumbered(file._replace(subgraphs=(main._replace(outputs=(*main.outputs, *tensors)), *others))))
