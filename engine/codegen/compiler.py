"""Compiling a model: plan it, write the C, and compare what that computes with the interpreter."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any

from engine.base.c_text import sealed
from engine.base.errors import InputError, about
from engine.codegen.costs.flash import Flash
from engine.codegen.example import example_of
from engine.codegen.header import header_of
from engine.codegen.source import source_of
from engine.codegen.subject import Subject, require_usable
from engine.deploy.compiled.comparison import Comparison, compare
from engine.deploy.compiled.executable import runtime_of
from engine.deploy.results import NotWrittenError
from engine.ir.model import Model
from engine.planning.option_parts import ALL_KERNELS
from engine.planning.options import DEFAULTS, Options
from engine.planning.planner import plan as make_plan
from engine.planning.result import Plan
from engine.runtimes.compiled.simplify.channels.narrowing import Narrowing
from engine.runtimes.table import COMPILED

_NOT_ASKED_FOR = Comparison(False, "The code was not compared with an interpreter, as that was turned off.")


@dataclass(frozen=True)
class Compiled:
    """A model as two C files, `name.c` and `name.h`."""

    name: str
    source: str = field(repr=False)
    header: str = field(repr=False)
    plan: Plan = field(repr=False)
    flash: Flash
    instructions: int  # an estimate for one run on `core`, with GCC at -O2
    verified: bool  # its results were compared with an interpreter's, and are the same
    verification: str  # what was compared, or why nothing was

    @property
    def core(self) -> str:
        return runtime_of(self.plan).kernel_set.core

    @property
    def dropped(self) -> Narrowing:
        """The channels that the code leaves out."""
        return runtime_of(self.plan).narrowing

    def summary(self) -> dict[str, Any]:
        own = {"verified": self.verified, "verification": self.verification}
        costs = {"flash": self.flash.summary(), "instructions": self.instructions, "core": self.core}
        return self.plan.summary() | own | costs | {"dropped": self.dropped.summary()}


def compile(
    model: Model,
    options: Options = DEFAULTS,
    name: str = "model",
    *,
    verify: bool = True,
    stop: threading.Event | None = None,
) -> Compiled:
    """C that runs the model in the memory of its plan. A model that cannot run, or misses a budget, is refused.

    Setting `stop` raises an `InputError`, since the code would be larger than need be, or not compared.
    """
    require_usable(name)
    with about(model.name):
        if options.runtime not in (None, COMPILED):
            raise InputError(f"must be {COMPILED} when compiling, not {options.runtime}", option="runtime")
        if options.kernels == ALL_KERNELS:
            raise InputError(f"must name one set when compiling, not {ALL_KERNELS}", option="kernels")
        plan = make_plan(model, replace(options, runtime=COMPILED), stop=stop)
        _require_unstopped(stop)
        if plan.judgement.passed is False:
            raise NotWrittenError(plan, may_force=False)
    return code_for(plan, name, verify=verify, stop=stop)


def code_for(plan: Plan, name: str, *, verify: bool = True, stop: threading.Event | None = None) -> Compiled:
    """For a plan of the runtime `compiled` that has neither faults nor a failure, whatever its budgets."""
    require_usable(name)
    with about(plan.model.name):
        subject = Subject(plan, name)
        source, header = source_of(subject), sealed(header_of(subject).encode()).decode()
        comparison = compare(plan, name, source, header, stop) if verify else _NOT_ASKED_FOR
        _require_unstopped(stop)
    return Compiled(name, source, header, plan, subject.flash, sum(subject.instructions), *comparison)


def calling_lines(plan: Plan, name: str) -> str:
    """C that calls the code of this plan."""
    return example_of(Subject(plan, name))


def _require_unstopped(stop: threading.Event | None) -> None:
    if stop and stop.is_set():
        raise InputError("compiling was stopped")
