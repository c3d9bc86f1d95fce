"""One model under every strategy, beside the plans that come from elsewhere."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Number
from typing import Any

from engine.base.collector import collector_paused
from engine.base.errors import InputError, PriorityError, StrategyError, about
from engine.ir.fault import Fault
from engine.ir.model import Model
from engine.packing.table import STRATEGIES, Choice, is_own, name_of, strategy_names
from engine.planning.as_given import flaw_of_file
from engine.planning.budgets import require_budgeted_spaces
from engine.planning.manifests import with_manifest
from engine.planning.option_parts import ALL_KERNELS, BEST
from engine.planning.options import DEFAULTS, Options
from engine.planning.planner import plans_by_library, require_sound, solver_for
from engine.planning.result import Plan
from engine.planning.stored_offsets import planning_freely

NO_OFFSETS = "strategy"  # the rule of the one fault of a strategy that gave none
Failures = tuple[type[StrategyError | PriorityError], ...]


def compare(
    model: Model,
    options: Options = DEFAULTS,
    *,
    plans: Iterable[Any] | Mapping[str, Any] = (),
    strategies: Iterable[Choice] = (),
    stop: threading.Event | None = None,
) -> list[Plan]:
    """A plan from every strategy, then the one stored in the file, `plans`, and the user's own strategies.

    `plans` are what `verify` takes, in a list or by name. `strategies` are functions or priorities, beside those of
    the options. A plan that fails the check or passes the arena limit has those faults.
    With `kernels="all"`, a plan for each kernel library instead.
    """
    named = plans.items() if isinstance(plans, Mapping) else [(None, each) for each in listed("plans", plans)]
    if any(isinstance(each, Number) for _, each in named):
        raise InputError("takes several plans, so put a dict of offsets in a list", option="plans")
    return every_plan(model, options, list(named), listed("strategies", strategies), stop, (StrategyError,))


def every_plan(
    model: Model,
    options: Options,
    named: Sequence[tuple[str | None, Any]],
    strategies: Sequence[Choice],
    stop: threading.Event | None,
    failures: Failures,
) -> list[Plan]:
    """A strategy that raises one of `failures` gets a row with that fault."""
    model, options = with_manifest(model, options)
    own = [*options.priority, *strategies]
    if options.kernels == ALL_KERNELS:
        if named or own:
            raise InputError(f"{ALL_KERNELS} compares libraries; name one to compare plans", option="kernels")
        return plans_by_library(model, options, stop)
    own = [options.strategy, *own] if is_own(options.strategy) else own
    options = replace(options, strategy=BEST, priority=())
    # What the user gave comes first, so that a slip in it costs no search.
    supplied = [_verified(model, given, options, name) for name, given in named]
    names, free = strategy_names(), planning_freely(model, options)
    made = _made(model, free, list(dict.fromkeys([*own, *names])), stop, failures)
    # The runtime may have no use for the file's plan, and an option may have edited the model.
    stored = [_verified(model, None, options)] if made[BEST].model.stored or free is not options else []
    mine = (plan for choice, plan in made.items() if choice not in names)
    return _named_apart([*(made[name] for name in names), *stored, *supplied, *mine])


def listed(option: str, values: Any) -> list[Any]:
    if isinstance(values, list | tuple | Iterator):
        return list(values)
    raise InputError(f"takes a list, not a {type(values).__name__}", option=option)


def _verified(model: Model, given: Any, options: Options, name: str | None = None) -> Plan:
    from engine.planning.verify.verifier import verify

    checked = verify(model, given, options, name=name)
    return replace(checked, strategy=checked.label, plan_name="")


def _made(
    model: Model, options: Options, choices: Sequence[Choice], stop: threading.Event | None, failures: Failures
) -> dict[Choice, Plan]:
    results: dict[Choice, Plan | StrategyError | PriorityError] = {}
    with about(model.name), collector_paused():
        solver = solver_for(model, options, stop, None)
        for choice in choices:
            try:
                results[choice] = replace(solver.solve(choice), options=replace(options, strategy=choice))
            except failures as error:
                results[choice] = error
        built_in = [plan for name in STRATEGIES if isinstance(plan := results[name], Plan)]
        require_budgeted_spaces(options, require_sound(min(built_in, key=lambda each: len(each.faults))).spaces)
    flaw = flaw_of_file(built_in[0]) if built_in[0].runtime.places_buffers_itself else ""
    return {
        choice: replace(result, file_flaw=flaw) if isinstance(result, Plan) else _failed(built_in[0], choice, result)
        for choice, result in results.items()
    }


def _failed(other: Plan, choice: Choice, error: StrategyError | PriorityError) -> Plan:
    """A plan that places nothing, so that one broken strategy does not cost the user all other rows."""
    spaces = {
        name: replace(space, peak=0, blocks=None, unplaced=frozenset(range(len(space.offsets))))
        for name, space in other.spaces.items()
    }
    fault = Fault(NO_OFFSETS, f"the strategy {error.cause}")
    return replace(other, strategy=name_of(choice), spaces=spaces, seconds=0.0, notes=(), faults=(fault,))


def _named_apart(plans: Iterable[Plan]) -> list[Plan]:
    named: dict[str, Plan] = {}
    for plan in plans:
        name, count = plan.strategy, 1
        while name in named:
            count += 1
            name = f"{plan.strategy} ({count})"
        named[name] = plan if count == 1 else replace(plan, strategy=name)
    return list(named.values())
