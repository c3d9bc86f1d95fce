"""The changes to a plan's options that advice tries."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from engine.analysis.integer_io import end_bytes
from engine.ir.program import is_arena
from engine.ir.spaces import MAIN, WEIGHTS
from engine.planning.option_parts import Levers
from engine.planning.options import Options
from engine.planning.result import Plan
from engine.planning.stored_offsets import planning_freely

SMALLER_ALIGNMENTS = (16, 4)
TENSORS_TRIED = 3
LONGEST_NAME = 40


class Trial(NamedTuple):
    title: str
    changes: Mapping[str, Any]

    @property
    def parts(self) -> frozenset[tuple[str, str]]:
        """The single changes that it is made of. A smaller alignment includes the larger ones."""
        listed = {name: each if isinstance(each, tuple) else [each] for name, each in self.changes.items()}
        if "align" in listed:
            listed["align"] = [each for each in SMALLER_ALIGNMENTS if each >= self.changes["align"]]
        return frozenset((name, str(each)) for name, several in listed.items() for each in several)

    def applied_to(self, options: Options) -> Options:
        changes = dict(self.changes)
        changes["pins"] = {**options.pins, **changes.get("pins", {})}
        for name in ("external", "session"):
            changes[name] = getattr(options, name) + changes.get(name, ())
        return replace(options, **changes)


BEST = Trial("Pack with the best strategy", {"strategy": "best"})
INTEGER_IO = Trial("Drop the conversions at the inputs and outputs, and scale in your own code", {"integer_io": True})


def trials_for(plan: Plan, options: Options) -> Iterator[Trial]:
    """A combination comes after its parts, and counts only if it beats them."""
    has_ends = end_bytes(plan.model) is not None
    if has_ends:
        yield INTEGER_IO
    if plan.strategy != "best" and plan.ram.total > plan.least_ram:
        yield BEST
    if planning_freely(plan.model, options) != options:
        yield Trial("Ignore the offsets in the file, and plan freely", {"replan": True})
    yield from _weights_elsewhere(plan, options)
    if not options.measure:  # or else each would run the model again
        yield from (Trial(title, changes) for title, changes in plan.runtime.leaner_settings().items())
    if plan.runtime.makes_schedule:
        if not options.input_by_rows:
            yield Trial("Take the input one row at a time", {"input_by_rows": True})
        if has_ends and not options.input_by_rows:
            yield Trial("Take integers, one row at a time", {"integer_io": True, "input_by_rows": True})
        return
    if plan.program:
        yield from _graph_trials(options)
    if has_ends and not options.in_place:
        yield Trial("Take and give integers, and work in place", {"integer_io": True, "in_place": True})
    for alignment in SMALLER_ALIGNMENTS if plan.target.name != "tflm" else ():  # its kernels rely on 16
        if alignment < plan.target.alignment:
            yield Trial(f"Align to {alignment} bytes", {"align": alignment})
    if not options.pools:  # with pools, the planner already moves tensors
        pool = next((place for place in options.pins.values() if isinstance(place, str) and place != MAIN), "slow")
        for name in _largest_at_peak(plan):
            yield Trial(f"Move {_elided(name)!r} to another pool", {"pins": {name: pool}})


def _weights_elsewhere(plan: Plan, options: Options) -> Iterator[Trial]:
    """Only where no runtime is known, and so nothing says that the weights are loaded into the RAM."""
    weights = plan.ram.parts.get(WEIGHTS, 0)
    if (
        options.ram is None
        or options.pools
        or not (weights and plan.ram.is_plan_alone and plan.ram.total > options.ram)
    ):
        return
    room = options.ram - (plan.ram.total - weights - plan.peak)
    if room >= 0:
        capacity = room if options.capacity is None else min(room, options.capacity)
        title = "Keep the weights in another memory, such as flash, and judge the tensors alone"
        yield Trial(title, {"ram": None, "capacity": capacity})


def _elided(name: str) -> str:
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 3]}...{name[-half:]}"


def _graph_trials(levers: Levers) -> Iterator[Trial]:
    if not levers.in_place:
        yield Trial("Use views and in-place operators", {"in_place": True})
    if not levers.reorder:
        yield Trial("Reorder the nodes", {"reorder": True})
    if not levers.in_place and not levers.reorder:
        yield Trial("Reorder, and work in place", {"reorder": True, "in_place": True})
    for ends in (("inputs",), ("outputs",), ("inputs", "outputs")):
        if not set(ends) & set(levers.external):
            yield Trial(f"Leave the {' and '.join(ends)} in the caller's memory", {"external": ends})


def _largest_at_peak(plan: Plan) -> list[str]:
    """The tensors that name the largest buffers of the fullest step, and that the user can pin."""
    space = plan.spaces[max(filter(is_arena, plan.spaces), key=lambda name: (plan.spaces[name].peak, name == MAIN))]
    names = (space.space.problem.ids[buffer] for buffer in space.fullest_buffers())
    known = getattr(plan.model.content, "tensors", plan.homes)
    return [name for name in names if name in known and name not in plan.options.pins][:TENSORS_TRIED]
