"""Planning a model with one strategy, and holding the plan against the budgets."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, overload

from engine.base.collector import collector_paused
from engine.base.errors import InputError, OverLimitError, Remedy, StrategyError, about
from engine.ir.model import Model
from engine.packing.table import load_strategy
from engine.planning.as_given import beside_the_file, plan_for_manifest
from engine.planning.budgets import require_budgeted_spaces
from engine.planning.manifests import has_manifest, with_manifest
from engine.planning.option_parts import ALL_KERNELS, Budgets
from engine.planning.options import DEFAULTS, Options
from engine.planning.result import Plan
from engine.planning.solver import Progress, Solver
from engine.planning.tasks.set_up import set_up
from engine.runtimes.setup import Setup
from engine.runtimes.table import not_taken, runtime_class

if TYPE_CHECKING:
    from engine.planning.levers.chooser import Chooser
    from engine.planning.together import SharedPlan

_AIMING = ("search", "best")  # these strategies search harder when they are given a capacity
_LEAST_SECONDS = 0.01


@overload
def plan(
    model: Model,
    options: Options = DEFAULTS,
    *,
    stop: threading.Event | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Plan: ...


@overload
def plan(
    model: Sequence[Model],
    options: Options = DEFAULTS,
    *,
    stop: threading.Event | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> "SharedPlan": ...


def plan(
    model: Model | Sequence[Model],
    options: Options = DEFAULTS,
    *,
    stop: threading.Event | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> "Plan | SharedPlan":
    """A checked plan; for a list of models, the plans by which they take turns in one arena.

    Setting `stop` ends the work early, with the best plan so far.
    """
    if not isinstance(model, Model):
        from engine.planning.together import plan_together

        return plan_together(model, options, lambda each, own: plan(each, own, stop=stop, on_progress=on_progress))
    if has_manifest(model):
        return plan_for_manifest(model, options, lambda bare, own: plan(bare, own, stop=stop, on_progress=on_progress))
    if options.priority:
        raise InputError("is a strategy, and a plan takes one strategy; compare takes several", option="priority")
    load_strategy(options.strategy)  # an unknown one is refused before any work
    if options.kernels == ALL_KERNELS:
        first = _libraries(model, options)[0]
        result = plan(model, replace(options, kernels=first), stop=stop, on_progress=on_progress)
        return result.noting(f"This plan is for the {first} kernels; `compare` gives one for each library.")
    make = partial(_plan_one, model, stop=stop, on_progress=on_progress)
    return _or_leaner(make(options), make, stop)


def _plan_one(
    model: Model, options: Options, stop: threading.Event | None, on_progress: Callable[[Progress], None] | None
) -> Plan:
    with about(model.name), collector_paused():
        result = require_sound(solver_for(model, options, stop, on_progress).solve(options.strategy))
        require_budgeted_spaces(options, result.spaces)
    if options.measure:
        _ = result.ram  # now, while the caller is waiting and can stop it
    if result.runtime.places_buffers_itself:
        result = beside_the_file(result)
    if options.ram is not None and options.capacity is None:
        result = _aimed(result, options, stop)
    if stop and stop.is_set():
        return result.noting("The search was interrupted; this is its best plan so far.")
    return result


def _or_leaner(first: Plan, make: Callable[[Options], Plan], stop: threading.Event | None) -> Plan:
    """Speed gives way to a budget."""
    options, best, tried = first.options, first, first
    notes: list[str] = []
    spent = 0.0
    while (leaner := _leaner_setup(tried)) and not (stop and stop.is_set()):
        setup, note = leaner
        notes, spent = [*notes, note], spent + tried.seconds
        time_left = options.time_limit and max(options.time_limit - spent, _LEAST_SECONDS)
        tried = make(replace(options, **vars(setup), time_limit=time_left))
        if tried.ram.total < best.ram.total:
            sentences = [*dict.fromkeys(notes), f"The fastest code needs {first.ram.total:,} bytes."]
            best = replace(tried, options=options).noting(" ".join(sentences))
    return best


def _leaner_setup(made: Plan) -> tuple[Setup, str] | None:
    margin = made.judgement.margin if made.runtime.makes_schedule else None
    return made.runtime.leaner_setup(-margin) if margin and margin < 0 else None


def plans_by_library(model: Model, options: Options, stop: threading.Event | None = None) -> list[Plan]:
    """A plan for each kernel library of the model's runtime. A release and a measurement hold only for their own."""
    model, options = with_manifest(model, options)
    libraries = _libraries(model, options)
    own = options.kernels if options.kernels in libraries else libraries[0]
    options = replace(options, time_limit=options.time_limit and options.time_limit / len(libraries))
    others = replace(options, measured_ram=None, release=None)
    return [smallest_plan(model, replace(options if name == own else others, kernels=name), stop) for name in libraries]


def _libraries(model: Model, options: Options) -> list[str]:
    with about(model.name):
        if libraries := runtime_class(model.format, options.runtime).libraries:
            return list(libraries)
        raise not_taken("kernels", model.format)


def smallest_plan(
    model: Model,
    options: Options,
    stop: threading.Event | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Plan:
    """A plan whose search does not end at the first fit, held against the budgets afterwards."""
    model, options = with_manifest(model, options)
    return with_budgets(plan(model, options.without(Budgets), stop=stop, on_progress=on_progress), options, stop)


def may_be_aimed(held: Plan) -> bool:
    """Whether the plan misses a budget that `with_budgets` might meet."""
    return _may_search_again(held) or bool(_leaner_setup(held))


def _may_search_again(held: Plan) -> bool:
    options = held.options
    has_time = options.time_limit is None or options.time_limit > held.seconds
    is_missed = any(each.excess and (each.option != "ram" or held.ram.follows_plan) for each in held.budgets)
    can_aim = held.strategy in _AIMING and not options.pools and not held.is_smallest_schedule and has_time
    return can_aim and is_missed and held.judgement.outcome == "not found"


def with_budgets(made: Plan, options: Options, stop: threading.Event | None = None) -> Plan:
    """A plan held against the budgets of `options`, which otherwise equal its own. It never gets larger.

    If it misses and a fit may exist, the search runs again aimed at the budget, in what is left of the time limit.
    After that, the runtime may give up speed.
    """

    def smallest(own: Options) -> Plan:
        return _aimed(_plan_one(made.model, own.without(Budgets), stop, None), own, stop)

    return _or_leaner(_aimed(made, options, stop), smallest, stop)


def _aimed(made: Plan, options: Options, stop: threading.Event | None) -> Plan:
    held = replace(made, options=options)
    with about(made.model.name):
        require_budgeted_spaces(options, held.spaces)
    if not _may_search_again(held) or (stop and stop.is_set()):
        return held
    time_left = options.time_limit and options.time_limit - made.seconds
    excess = max((each.excess for each in held.budgets if each.option in ("ram", "capacity")), default=0)
    aim = replace(options, capacity=max(0, held.peak - excess), time_limit=time_left)
    with about(made.model.name):
        aimed = solver_for(made.model, aim, stop, None).solve(made.strategy)
    aimed = replace(aimed, options=options, seconds=made.seconds + aimed.seconds, file_flaw=made.file_flaw)
    if not aimed.faults and (aimed.overflow, aimed.peak) <= (held.overflow, held.peak):
        return aimed
    if (
        aimed.bound_over_choices is not None
    ):  # the levers may have chosen otherwise, and then its bounds are of another problem
        return held
    proved = {name: max(space.lower_bound, aimed.spaces[name].lower_bound) for name, space in held.spaces.items()}
    return replace(held, spaces={name: replace(space, lower_bound=proved[name]) for name, space in held.spaces.items()})


def solver_for(
    model: Model, options: Options, stop: threading.Event | None, on_progress: Callable[[Progress], None] | None
) -> "Solver | Chooser":
    task = set_up(model, options, stop=stop)
    if not task.options.leaves_choices:
        return Solver(task, stop, on_progress)
    from engine.planning.levers.chooser import Chooser

    return Chooser(task, stop, on_progress)


def require_sound(result: Plan) -> Plan:
    if broken := [fault for fault in result.faults if fault.rule != "limit"]:
        raise StrategyError(result.strategy, f"gave offsets that fail the check: {broken[0]}")
    if result.faults:
        remedy = Remedy("arena_limit", "sets that limit")
        raise OverLimitError(f"under strategy {result.strategy!r}, {result.faults[0]}", remedy=remedy)
    return result
