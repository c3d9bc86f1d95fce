"""Builds and runs generated code, and holds it against an interpreter before the user gets it."""

import os
import shlex
import shutil
from collections import Counter
from collections.abc import Sequence
from threading import Event
from typing import NamedTuple

from engine.base.errors import InputError, UnsafePlanError
from engine.base.processes import CrashedError, RunSize, UnfinishedError, temporary_folder
from engine.deploy.compiled import board, work
from engine.deploy.compiled.agreement import Agreement, DifferenceError, agreement
from engine.deploy.compiled.executable import PROGRAM, Executable, Tensors, UnbuiltError, runtime_of
from engine.deploy.compiled.inputs import Run, seeded_runs
from engine.deploy.compiled.references import MICRO, Interpreter, Reference
from engine.deploy.tflite.ends import compare_ends
from engine.planning.result import Plan
from engine.runtimes.compiled.runtime import CompiledRuntime

_FLAGS = ("-std=c99", "-ffp-contract=off")
_NAME_A_COMPILER = "set CC to a C compiler for this computer"
_LONGEST_QUOTE = 200


class Comparison(NamedTuple):
    is_compared: bool
    message: str  # whole sentences


class _Machine(NamedTuple):
    """Where the code runs."""

    compiler: list[str]
    command: list[str]
    remedy: str  # if the compiler or the command fails
    sentence: str = ""  # for the user, unless it is this computer


class _NotComparedError(Exception):
    """The message is a clause that gives the cause, and the way out if there is one."""


def compare(plan: Plan, name: str, source: str, header: str, stop: Event | None = None) -> Comparison:
    """`source` includes `header` as `name`.h. Code that computes something else raises an `UnsafePlanError`."""
    try:
        return _with_given_file(plan, _compare(plan, name, source, header, stop), stop)
    except UnfinishedError as error:
        cause = f"the comparison has no result, since {error}"
    except (_NotComparedError, InputError) as error:  # the temporary folder is full, or the like
        cause = str(error)
    return Comparison(False, f"The code was NOT compared with an interpreter: {cause}.")


def _with_given_file(plan: Plan, sentence: str, stop: Event | None) -> Comparison:
    """For a model whose ends were changed, the interpreter has so far run only the changed one."""
    if plan.model.given is None:
        return Comparison(True, sentence)
    is_compared, more = compare_ends(plan.model, bytes(plan.model.source.content), plan.options.seed, stop)
    return Comparison(is_compared, f"{sentence} {more}")


def _compare(plan: Plan, name: str, source: str, header: str, stop: Event | None) -> str:
    runtime, reference = runtime_of(plan), Reference(plan)
    machine = _board(runtime) if runtime.kernel_set.condition else _this_computer(runtime)
    if not any(each.is_installed for each in reference.interpreters):
        best = reference.interpreters[0]
        cause = "none is installed" if best.module == MICRO.module else "TFLite Micro cannot run this model"
        raise _NotComparedError(f"{cause}; {best.install} would allow it")
    if not runtime.networks[0].outputs:
        raise _NotComparedError("the model has no outputs")
    streams = work.streams(runtime.chain)
    size = RunSize(3 * sum(streams) * reference.tensor_bytes, len(source))
    if size.objection:
        raise UnfinishedError(size.objection)
    runs = seeded_runs(runtime.networks[0].inputs, streams, plan.options.seed)
    with temporary_folder() as folder:
        executable = Executable(plan, name, source, header, folder)
        try:
            with executable.building([*machine.compiler, *_FLAGS], stop):
                interpreter, due = _expected(reference, runs, stop)
            traces = executable.run(runs, due, size.seconds, stop, machine.command)
            found = agreement(plan, runs, traces, due, interpreter)
        except UnbuiltError as error:
            raise _NotComparedError(f"{machine.compiler[0]} failed ({_gist(error)}); {machine.remedy}") from error
        except CrashedError as error:
            raise UnsafePlanError(f"the compiled code fails when it runs: {_gist(error)}") from error
        except DifferenceError as error:
            raise UnsafePlanError(f"the compiled code differs from {interpreter.title}: {error}") from error
    return f"{_sentence(found, interpreter, streams)} {machine.sentence}".rstrip()


def _board(runtime: CompiledRuntime) -> _Machine:
    kernels = runtime.kernel_set
    remedy = f"the {kernels.name} kernels need {board.NEEDS} (on Debian: {board.INSTALL_HINT})"
    if missing := board.missing_programs():
        raise _NotComparedError(f"there is no {' and no '.join(missing)}; {remedy}")
    sentence = f"The code was built for {kernels.core}, and ran on an emulator."
    return _Machine([*board.compiler(kernels.core), "-O2"], board.emulator(), remedy, sentence)


def _this_computer(runtime: CompiledRuntime) -> _Machine:
    try:
        program, *flags = shlex.split(os.environ.get("CC", "")) or ["cc"]
    except ValueError as error:
        raise _NotComparedError(f"CC is not a command ({error}); {_NAME_A_COMPILER}") from error
    if not (path := shutil.which(program)):
        raise _NotComparedError(f"there is no C compiler {program!r}; install one, or {_NAME_A_COMPILER}")
    path = os.path.abspath(path)  # noqa: PTH100 (a compiler may go by the name of its link)
    return _Machine([path, *flags, work.optimisation(runtime.chain)], [PROGRAM], _NAME_A_COMPILER)


def _expected(reference: Reference, runs: Sequence[Run], stop: Event | None) -> tuple[Interpreter, list[Tensors]]:
    causes: list[str] = []
    for interpreter in reference.interpreters:
        if not interpreter.is_installed:
            causes.append(f"{interpreter.install} would give {'another' if causes else 'a better one'}")
            continue
        try:
            return interpreter, reference.results(interpreter, runs, stop)
        except CrashedError as error:
            causes.append(f"{interpreter.title} cannot run this model ({_gist(error)})")
    raise _NotComparedError("; ".join(causes))


def _gist(error: Exception) -> str:
    said = [line.strip() for line in str(error).splitlines()]
    lines = [line for line in said if line and ": warning: " not in line] or ["without a message"]
    return next((line for line in lines if "error" in line.lower()), lines[0])[:_LONGEST_QUOTE].rstrip(".")


def _sentence(found: Agreement, interpreter: Interpreter, streams: Sequence[int]) -> str:
    count = len(found.tensors)
    scope = f"{count:,} tensors" if count > 1 else "1 tensor"
    scope += f" over {sum(streams):,} runs"
    if len(streams) > 1:
        scope += ", with state carried on and a reset"
    limits = []
    if found.rounded:
        limits.append("floats differ by rounding")
    if found.steps:
        limits.append(f"integers are rounded otherwise by at most {found.steps:,}")
    limits += (
        f"{count:,} of them could not be judged, being {why}" for why, count in Counter(found.excused.values()).items()
    )
    if not limits:
        return f"Compared with {interpreter.title}: identical, bit for bit, in {scope}."
    return (
        f"Compared with {interpreter.title} in {scope}, each layer on the interpreter's own inputs: "
        f"equal, except that {' and '.join(limits)}."
    )
