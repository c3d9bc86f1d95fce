"""What would lower a plan's peak or its RAM, and by how much. Every figure is that of a checked plan."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from engine.analysis.integer_io import end_bytes
from engine.base.errors import InputError
from engine.ir.graph import MAIN
from engine.ir.model import Model
from engine.ir.program import is_arena
from engine.planning.manifests import with_manifest
from engine.planning.option_parts import Levers
from engine.planning.options import DEFAULTS, Options
from engine.planning.planner import plan as make_plan
from engine.planning.result import Plan

SMALLER_ALIGNMENTS = (16, 4)
TENSORS_TRIED = 3
LONGEST_NAME = 40


@dataclass(frozen=True)
class Advice:
    title: str
    changes: Mapping[str, Any]  # by option, its new value, or what is added to it if it takes several
    options: Options  # with those changes
    peak: int
    saving: int
    fits: bool | None
    ram: int = 0  # the whole RAM with the change
    ram_saving: int = 0


class _Trial(NamedTuple):
    title: str
    changes: Mapping[str, Any]

    @property
    def parts(self) -> frozenset[tuple[str, str]]:
        """The single changes that it is made of."""
        listed = {name: each if isinstance(each, tuple) else [each] for name, each in self.changes.items()}
        return frozenset((name, str(each)) for name, several in listed.items() for each in several)

    def applied_to(self, options: Options) -> Options:
        changes = dict(self.changes)
        changes["pins"] = {**options.pins, **changes.get("pins", {})}
        changes["external"] = options.external + changes.get("external", ())
        return replace(options, **changes)


_INTEGER_IO = _Trial("Drop the conversions at the inputs and outputs, and scale in your own code", {"integer_io": True})


def advise(
    model: Model, options: Options = DEFAULTS, stop: threading.Event | None = None, *, plan: Plan | None = None
) -> list[Advice]:
    """The changes that help, the largest saving first. `plan` is the plan under `options`, if it is at hand.

    Setting `stop` ends the work early, with the advice that is complete.
    """
    model, options = with_manifest(model, options)
    stop = stop or threading.Event()
    base = plan or make_plan(model, options, stop=stop)
    return _helpful(_trials(base, options), model, options, base, stop)


def integer_io_advice(plan: Plan, stop: threading.Event) -> list[Advice]:
    """Only that one, which takes no time for a model that it does not concern."""
    return _helpful([_INTEGER_IO] if end_bytes(plan.model) else [], plan.model, plan.options, plan, stop)


def _helpful(
    trials: Iterable[_Trial], model: Model, options: Options, base: Plan, stop: threading.Event
) -> list[Advice]:
    found: list[Advice] = []
    # The runtime's own buffers can undo a lower peak, and a tensor in another pool is still in RAM.
    by_ram = options.ram is not None or (base.runtime.places_buffers_itself and options.capacity is None)
    least = {frozenset[tuple[str, str]](): base.ram.total if by_ram else base.peak}  # by each advice so far
    for trial in trials:
        changed = trial.applied_to(options)
        if stop.is_set() or not _can_be_followed(base, changed):
            continue
        try:
            result = make_plan(model, changed, stop=stop)
        except InputError:  # the model's own rules forbid this change
            continue
        if result.ram.failure and not base.ram.failure:
            continue
        figure = result.ram.total if by_ram else result.peak
        if not stop.is_set() and all(figure < other for part, other in least.items() if part <= trial.parts):
            least[trial.parts] = figure
            found.append(_advice(trial, changed, base, result))
    return sorted(found, key=lambda advice: advice.ram if by_ram else advice.peak)


def _advice(trial: _Trial, options: Options, base: Plan, result: Plan) -> Advice:
    peak, ram = result.peak, result.ram.total
    return Advice(trial.title, trial.changes, options, peak, base.peak - peak, result.fits, ram, base.ram.total - ram)


def _can_be_followed(plan: Plan, options: Options) -> bool:
    """A runtime that follows the embedded plan has the last word. Elsewhere the user's own code may do anything."""
    if plan.model.overlaps_on_purpose:
        return False
    return not (plan.runtime.places_buffers_itself and any(map(plan.runtime.objection, options.changed)))


def _trials(plan: Plan, options: Options) -> Iterator[_Trial]:
    """A combination comes after its parts, and counts only if it beats them."""
    has_ends = end_bytes(plan.model) is not None
    if has_ends:
        yield _INTEGER_IO
    if plan.strategy != "best" and plan.ram.total > plan.least_ram:
        yield _Trial("Pack with the best strategy", {"strategy": "best"})
    if plan.runtime.makes_schedule:
        if not options.input_by_rows:
            yield _Trial("Take the input one row at a time", {"input_by_rows": True})
        if has_ends and not options.input_by_rows:
            yield _Trial("Take integers, one row at a time", {"integer_io": True, "input_by_rows": True})
        return
    if plan.program:
        yield from _graph_trials(options)
    if has_ends and not options.in_place:
        yield _Trial("Take and give integers, and work in place", {"integer_io": True, "in_place": True})
    for alignment in SMALLER_ALIGNMENTS if plan.target.name != "tflm" else ():  # its kernels rely on 16
        if alignment < plan.target.alignment:
            yield _Trial(f"Align to {alignment} bytes", {"align": alignment})
    if not options.pools:  # with pools, the planner already moves tensors
        pool = next((place for place in options.pins.values() if isinstance(place, str) and place != MAIN), "slow")
        for name in _largest_at_peak(plan):
            yield _Trial(f"Move {_elided(name)!r} to another pool", {"pins": {name: pool}})


def _elided(name: str) -> str:
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 3]}...{name[-half:]}"


def _graph_trials(levers: Levers) -> Iterator[_Trial]:
    if not levers.in_place:
        yield _Trial("Use views and in-place operators", {"in_place": True})
    if not levers.reorder:
        yield _Trial("Reorder the nodes", {"reorder": True})
    if not levers.in_place and not levers.reorder:
        yield _Trial("Reorder, and work in place", {"reorder": True, "in_place": True})
    for ends in (("inputs",), ("outputs",), ("inputs", "outputs")):
        if not set(ends) & set(levers.external):
            yield _Trial(f"Leave the {' and '.join(ends)} in the caller's memory", {"external": ends})


def _largest_at_peak(plan: Plan) -> list[str]:
    """The tensors that name the largest buffers of the fullest step, and that the user can pin."""
    space = plan.spaces[max(filter(is_arena, plan.spaces), key=lambda name: (plan.spaces[name].peak, name == MAIN))]
    names = (space.space.problem.ids[buffer] for buffer in space.fullest_buffers())
    known = getattr(plan.model.content, "tensors", plan.homes)
    return [name for name in names if name in known and name not in plan.options.pins][:TENSORS_TRIED]
