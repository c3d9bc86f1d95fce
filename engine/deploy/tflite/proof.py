"""Proof by running: the model with its plan written in must compute the same bytes as the model without."""

import numpy as np

from engine.base.errors import InputError
from engine.base.processes import CrashedError, OutOfTimeError, demanded_by
from engine.deploy.results import RunResult
from engine.deploy.tflite import interpreter
from engine.deploy.tflite.embedding import content_of, followable_file, runtime_of
from engine.formats.tflite.editor import write_file
from engine.formats.tflite.file import ABSENT, ONLINE, ModelFile
from engine.formats.tflite.shapes import with_prepared_shapes
from engine.formats.tflite.writer import with_outputs
from engine.planning.result import Plan
from engine.runtimes.tflm.planned import PlannedFile, with_weights_inside
from engine.runtimes.tflm.records import byte_count

INVOCATIONS = 8  # on one interpreter, so state carries from each to the next
_READABLE_DTYPES = ("float32", "int8", "uint8", "int16", "int32", "int64", "bool")  # by the interpreter's Python API


@demanded_by("run")
def run(plan: Plan) -> RunResult:
    if not interpreter.is_installed():
        raise InputError(f"needs the TFLite Micro interpreter: {interpreter.INSTALL_HINT}", option="run")
    runtime = runtime_of(plan)
    file, planned = runtime.file, followable_file(plan)
    unplanned = PlannedFile(with_weights_inside(file)._replace(offsets=(ONLINE,) * len(file.tensors)), {})
    outputs = file.subgraphs[0].outputs
    if not outputs:
        raise InputError("the model has no outputs to compare")
    watched = list(dict.fromkeys([*outputs, *_survivors(with_prepared_shapes(planned.file))]))

    def execute(version: PlannedFile, seconds: float | None = None) -> interpreter.Execution:
        content, size = with_outputs(_readable(plan, version), watched), runtime.footprint_of(version).total
        size += sum(byte_count(file.tensors[tensor]) for tensor in watched)
        return interpreter.execute(content, size, invocations=INVOCATIONS, seed=plan.options.seed, seconds=seconds)

    try:
        ordinary = execute(unplanned)
    except CrashedError as error:
        raise InputError(f"TFLite Micro cannot run this model even without a plan: {error}") from error
    try:
        with_plan = execute(planned, ordinary.ample_seconds)
    except (CrashedError, OutOfTimeError) as error:
        return RunResult(False, f"TFLite Micro runs the model without the plan, but not with it: {error}")

    names = {index: name for name, index in runtime.translation.tensor_index.items()}
    for invocation, digests in enumerate(zip(ordinary.outputs, with_plan.outputs, strict=True), start=1):
        for tensor, expected, found in zip(watched, *digests, strict=True):
            if found != expected:
                what = f"{'output' if tensor in outputs else 'tensor'} {names[tensor]!r}"
                return RunResult(
                    False, f"in TFLite Micro, {what} differs from an ordinary run at invocation {invocation}"
                )
    return RunResult(
        True,
        f"in TFLite Micro, every output and {len(watched) - len(set(outputs)):,} inner tensors are identical to an "
        f"ordinary run over {INVOCATIONS} invocations",
    )


def _readable(plan: Plan, version: PlannedFile) -> bytes:
    """The interpreter hands out as many bytes of an output as its stored shape says, so stale shapes are corrected."""
    prepared = with_prepared_shapes(version.file)
    is_stale = any(new.shape != old.shape for new, old in zip(prepared.tensors, version.file.tensors, strict=True))
    return write_file(prepared) if is_stale else content_of(plan, version)


def _survivors(file: ModelFile) -> list[int]:
    """The tensors that nothing overwrites before the run ends.

    A final softmax or threshold can hide damage, so these are compared as well. The search stops at the last control
    operator, whose subgraphs write to the arena too.
    """
    offsets = np.array(file.offsets)
    ends = offsets + [byte_count(tensor) for tensor in file.tensors]
    is_later = np.zeros(len(offsets), dtype=bool)
    survivors = []
    for operator in reversed(file.subgraphs[0].operators):
        written = [tensor for tensor in operator.outputs if tensor != ABSENT and offsets[tensor] != ONLINE]
        for tensor in written:
            is_overwritten = (is_later & (offsets < ends[tensor]) & (offsets[tensor] < ends)).any()
            if not is_overwritten and file.tensors[tensor].dtype in _READABLE_DTYPES:
                survivors.append(tensor)
        if operator.callees:
            break
        is_later[written] = True
    return survivors
