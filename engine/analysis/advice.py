"""What would lower a plan's peak or its RAM, and by how much. Every figure is that of a checked plan."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from engine.analysis.integer_io import end_bytes
from engine.analysis.standing import is_ranked_by_ram
from engine.analysis.trials import BEST, INTEGER_IO, Trial, trials_for
from engine.base.errors import InputError
from engine.deploy.table import as_written
from engine.ir.model import Model
from engine.planning.manifests import with_manifest
from engine.planning.options import DEFAULTS, Options
from engine.planning.planner import plan as make_plan
from engine.planning.planner import smallest_plan
from engine.planning.result import Plan
from engine.planning.stored_offsets import planning_freely

LEAST_SHARE = 0.01  # of the bytes by which a budget is missed; a change that wins back less is no way to a fit


@dataclass(frozen=True)
class Advice:
    """Its savings are its own, and never include what packing anew would save without it. A rise is negative."""

    title: str
    changes: Mapping[str, Any]  # by option, its new value, or what is added to it if it takes several
    options: Options  # with those changes
    peak: int
    saving: int
    fits: bool | None
    ram: int = 0  # the whole RAM with the change
    ram_saving: int = 0
    verdict: str = ""  # in a few words, with what a fit depends on
    against: str = ""  # what the savings are measured against, if that is not the plan itself
    embeds: bool = False  # it changes no option, and writes the plan into the model's file


def advise(
    model: Model,
    options: Options = DEFAULTS,
    stop: threading.Event | None = None,
    *,
    plan: Plan | None = None,
    smallest: bool = False,
) -> list[Advice]:
    """The changes that help, the one that leaves least first. `plan` is the plan under `options`, if it is at hand.

    With `smallest`, no search ends at the first fit. Setting `stop` ends the work early, with what is complete.
    """
    stop = stop or threading.Event()
    make = partial(smallest_plan if smallest else make_plan, stop=stop)
    base = plan or make(model, options)
    model, options = with_manifest(model, options)
    if base.is_from_elsewhere:
        options = planning_freely(model, BEST.applied_to(options))
    found = _helpful(trials_for(base, options), partial(make, model), options, base, stop)
    return [*_embedding(base, options), *found]


def integer_io_advice(plan: Plan, stop: threading.Event) -> list[Advice]:
    """Only that one, which takes no time for a model that it does not concern."""
    trials = [INTEGER_IO] if end_bytes(plan.model) else []
    return _helpful(trials, partial(make_plan, plan.model, stop=stop), plan.options, plan, stop)


def _helpful(
    trials: Iterable[Trial], make: Callable[[Options], Plan], options: Options, base: Plan, stop: threading.Event
) -> list[Advice]:
    base, by_ram = replace(base, as_it_is=None) if base.as_it_is else base, is_ranked_by_ram(base)

    def cost(plan: Plan) -> tuple[int, int]:
        return plan.overflow, plan.ram.total if by_ram else plan.peak

    @cache
    def repacked() -> Plan:
        """Another tool's plan, or that of a search that was cut short, is not what these options give."""
        is_at_bound = base.peak == base.lower_bound and base.ram.total == base.least_ram
        if is_at_bound and not base.is_from_elsewhere:
            return base
        own = make(options)
        return own if base.faults or cost(own) < cost(base) else base

    found: list[Advice] = []
    least: dict[frozenset[tuple[str, str]], tuple[int, int]] = {}  # by each advice so far
    for trial in trials:
        changed = trial.applied_to(options)
        if stop.is_set() or not _can_be_followed(base, changed):
            continue
        try:
            result = repacked() if changed == options else make(changed)
            if not base.faults and cost(result) >= cost(base):
                continue
            before = base if trial is BEST and not base.faults else repacked()
        except InputError:  # the model's own rules forbid this change
            continue
        rivals = [cost(before), *(other for part, other in least.items() if part <= trial.parts)]
        if not stop.is_set() and cost(result) < min(rivals) and _is_worth_it(before, result):
            least[trial.parts] = cost(result)
            against = "" if before is base else f"a new plan by {before.strategy}"
            found.append(_advice(trial, changed, before, result, against))
    found.sort(key=lambda each: (each.ram, each.peak) if by_ram else (each.peak, each.ram))
    # Packing anew comes before the changes that are measured against it.
    return sorted(found, key=lambda each: (bool(each.against), not each.fits))


def _is_worth_it(before: Plan, result: Plan) -> bool:
    if result.ram.failure and not before.ram.failure:
        return False
    if before.judgement.misses_space_of_weights and result.judgement.misses_space_of_weights:
        return False  # less padding between them is no way on
    return before.overflow - result.overflow >= LEAST_SHARE * before.overflow


def _advice(trial: Trial, options: Options, before: Plan, result: Plan, against: str) -> Advice:
    return Advice(
        trial.title,
        trial.changes,
        options,
        peak=result.peak,
        saving=before.peak - result.peak,
        fits=result.fits,
        ram=result.ram.total,
        ram_saving=before.ram.total - result.ram.total,
        verdict=result.judgement.phrase,
        against=against,
    )


def _embedding(base: Plan, options: Options) -> Iterator[Advice]:
    """If the file as it is misses the budget, and the one that `embed` writes does not."""
    if options.ram is None or not base.ram.is_one_array or base.ram.given_runtime or base.model.overlaps_on_purpose:
        return
    written = as_written(base)
    is_missed = base.ram.as_given > options.ram or (base.as_it_is and base.judgement.passed is False)
    if is_missed and written.ram.follows_plan and written.judgement.passed is not False:
        title = "Write the model as a const array" if base.ram.model_array else "Embed this plan in the model's file"
        advice = _advice(Trial(title, {}), options, base, written, "the file as it is")
        saved = base.ram.as_given - written.ram.total
        yield replace(advice, ram_saving=saved, verdict=written.judgement.word, embeds=True)


def _can_be_followed(plan: Plan, options: Options) -> bool:
    """A runtime that follows the embedded plan has the last word. Elsewhere the user's own code may do anything."""
    if plan.model.overlaps_on_purpose:
        return False
    return not (plan.runtime.places_buffers_itself and any(map(plan.runtime.objection, options.changed)))
