"""What compiling would gain."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from engine.analysis.integer_io import end_bytes
from engine.base.errors import InputError
from engine.ir.model import Model
from engine.planning.options import Options
from engine.planning.planner import smallest_plan
from engine.planning.result import Plan
from engine.runtimes.compiled.kernel_sets import KERNEL_SETS, PORTABLE
from engine.runtimes.table import COMPILED, RUNTIMES

_COPIES_OF_WEIGHTS = 10


def may_compile(plan: Plan) -> bool:
    """Whether the plan is for an interpreter that compiled code could replace."""
    return plan.model.format == RUNTIMES[COMPILED].format and not plan.runtime.makes_schedule


def kernels_for_library(library: str | None, earlier: str | None = None) -> str:
    """The compiled kernels for the core that an interpreter's library is for. Where it suits any, `earlier` holds."""
    if library in (None, PORTABLE.peer):
        return earlier or PORTABLE.name
    return next((name for name, each in KERNEL_SETS.items() if each.peer == library), PORTABLE.name)


def library_for_kernels(kernels: str | None, earlier: str | None = None) -> str:
    """The reverse."""
    chosen = KERNEL_SETS.get(kernels or "", PORTABLE)
    return earlier if earlier and chosen is PORTABLE else chosen.peer


def core_of(library: str | None) -> str:
    """On which the instructions of an interpreter's kernel library are counted."""
    return KERNEL_SETS[kernels_for_library(library)].core


def _compiling_options(given: Options) -> Options:
    """What still holds of an interpreter's options, once the model is compiled."""
    kernels = kernels_for_library(given.kernels)
    own = None if kernels == PORTABLE.name else kernels
    return Options(runtime=COMPILED, kernels=own, ram=given.ram, capacity=given.capacity, integer_io=given.integer_io)


def compiled_instead(model: Model, given: Options, stop: threading.Event | None = None) -> list[Plan]:
    """The model's smallest plan as compiled code, held against the budgets of the given options.

    Until one fits them at full speed, those with input by rows and with integer ends follow, each if it does so, or
    needs less than all before.
    """
    found: list[Plan] = []
    compiled = given if given.runtime == COMPILED else _compiling_options(given)
    integer_choices = (False, True) if not given.integer_io and end_bytes(model) else (given.integer_io,)
    for integer_io, by_rows in product(integer_choices, dict.fromkeys((given.input_by_rows, True))):
        options = replace(compiled, input_by_rows=by_rows, integer_io=integer_io)
        try:
            made = smallest_plan(model, options, stop)
        except InputError:  # its input has no rows, or it is past a limit
            continue
        is_enough = made.fits and made.runtime.setup == options.setup
        if not found or is_enough or made.ram.total < found[-1].ram.total:
            found.append(made)
        if made.ram.failure or is_enough:
            break
    return found


def preferred_among(found: Sequence[Plan]) -> Plan:
    """Of those, the first that fits at full speed, else the first that fits, else the smallest."""
    return min((each for each in found if each.fits), key=lambda each: each.is_slowed, default=found[-1])


def preferred_code(model: Model, options: Options, stop: threading.Event | None = None) -> Plan:
    """`options` are for compiled code. Only a budget is a reason to ask more of the firmware than they do."""
    found = compiled_instead(model, options, stop) if options.has_budget else []
    return preferred_among(found) if found else smallest_plan(model, options, stop)


def memory_to_compile(model: Model) -> int:
    """About what scheduling it takes of this computer, which unpacks and reorders the weights."""
    return _COPIES_OF_WEIGHTS * len(model.source.content)
