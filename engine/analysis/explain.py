"""Why a plan takes the memory it takes: what is alive at a step, and how the peak splits."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from engine.analysis.excerpt import Excerpt
from engine.analysis.space_index import SpaceIndex
from engine.analysis.tables import buffer_table
from engine.analysis.usage import Rectangles, covered, runs
from engine.base.arrays import Ints
from engine.base.errors import InputError, suggestion
from engine.ir.program import is_arena
from engine.packing.problem import Clocks
from engine.planning.result import Plan

_PEAK_CANDIDATES = 16  # on several streams the fullest step of the listed order need not be the tightest one
_BUFFERS_PER_SEARCH = 32_000  # over all those candidates, so a large plan gets fewer of them
_MOST_RIVALS = 2000  # from other streams; comparing more with each other would take quadratic time
_FIRST_SIEVES = 32


@dataclass(frozen=True)
class Alive:
    """A buffer that holds bytes at the step."""

    id: str
    size: int  # what it holds then, which during a gap is less than the whole
    offset: int
    kind: str
    producer: str
    last_reader: str
    lower: int
    upper: int
    concurrent: bool  # not alive in the listed order, but another stream may be using it meanwhile
    others: int = 0  # the tensors that share it with the one that `id` names; the figures are of them all


@dataclass(frozen=True)
class Explanation:
    """One step of one space. `live + padding + hidden + fragmentation` and the parts of `runtime` add up to `peak`."""

    space: str
    step: int
    node: str  # empty for a buffer list
    batch: str  # the batch label that holds most at this step, if there are any
    at_peak: bool
    is_laid_out: bool  # weights and variables lie where their own rule puts them
    is_filtered: bool  # `at_peak` then means the fullest of the steps that pass the filter
    peak: int
    lower_bound: int
    live: int
    padding: int  # alignment and guards
    runtime: Mapping[str, int]  # what the runtime takes for itself, by part, where the space includes that
    hidden: int  # held by buffers that the filter leaves out
    fragmentation: int  # bytes below the peak that nothing holds at this step
    holes: int  # the stretches that those bytes form
    largest_hole: int
    alive: tuple[Alive, ...]  # the largest first
    kernel_scratch: int | None = None  # for compiled code, the part of `live` that is no tensor


class Explainer:
    """Explains any step of one excerpt."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt, self._space = excerpt, excerpt.space
        self.at = lru_cache(maxsize=4)(self._at)  # several views ask about the same step

    @cached_property
    def peak_step(self) -> int:
        """The step that needs most; the earliest of several."""
        excerpt, usage = self.excerpt, self.excerpt.usage
        affordable = min(_PEAK_CANDIDATES, 1 + _BUFFERS_PER_SEARCH // max(len(self._space), 1))
        count = 1 if self._space.clocks is None else affordable
        steps = usage.steps if excerpt.steps is None else excerpt.steps
        used = usage.at_each(steps)
        candidates = filter(excerpt.has_step, steps[np.argsort(-used, kind="stable")[:count]].tolist())
        return max(
            candidates,
            key=lambda step: _bytes_in(self._held_at(excerpt.rectangles, step)[1]),
            default=self._space.steps[0],
        )

    def _at(self, step: int) -> Explanation:
        space, nodes = self._space, self._space.program_steps
        label, existing = self._held_at(self.excerpt.existing, step)
        held = existing.where(self.excerpt.passes[existing.buffer])
        tensors, runtime = held.where(held.buffer < space.planned_count), Counter[str]()
        for buffer in held.buffer[held.buffer >= space.planned_count].tolist():
            runtime[space.kinds[buffer][0]] += int(space.size[buffer])
        taken, live = _bytes_in(existing), _bytes_in(self._without_padding(tensors))
        holes = _holes(existing, space.peak)
        return Explanation(
            space=space.name,
            step=step,
            node=nodes[step].name if 0 <= step < len(nodes) else "",
            batch=space.batch_names[label],
            at_peak=step == self.peak_step,
            is_laid_out=space.is_laid_out,
            is_filtered=self.excerpt.steps is not None,
            peak=space.peak,
            lower_bound=space.lower_bound,
            live=live,
            padding=_bytes_in(tensors) - live,
            runtime=runtime,
            hidden=taken - _bytes_in(held),
            fragmentation=space.peak - taken,
            holes=len(holes),
            largest_hole=int(holes.max(initial=0)),
            alive=self._described(held, step),
            kernel_scratch=self._kernel_scratch(tensors),
        )

    def _kernel_scratch(self, held: Rectangles) -> int | None:
        space, program = self._space, self._space.plan.program
        if not (program and program.regions):
            return None
        return sum(int(space.stored[buffer]) for buffer in held.buffer.tolist() if "workspace" in space.kinds[buffer])

    def _held_at(self, rectangles: Rectangles, step: int) -> tuple[int, Rectangles]:
        """The batch label that holds most at the step, and what it holds."""
        label, clocks = self._space.label, self._space.clocks
        if clocks is None:
            held = runs(rectangles.at(step), label)
        else:
            held = {batch: _with_other_streams(run, step, clocks) for batch, run in runs(rectangles, label).items()}
        return max(held.items(), key=lambda item: _bytes_in(item[1]))

    def _without_padding(self, held: Rectangles) -> Rectangles:
        space = self._space
        is_guard = np.array(["guard" in space.kinds[buffer] for buffer in held.buffer], dtype=bool)
        data_end = space.offset[held.buffer] + space.stored[held.buffer]
        return held._replace(stop=data_end.clip(held.start, held.stop)).where(~is_guard)

    def _described(self, held: Rectangles, step: int) -> tuple[Alive, ...]:
        held = held.where(np.lexsort((held.start, held.start - held.stop)))
        rows = self._space.buffers.iloc[held.buffer].assign(
            id=[self.excerpt.name_of(buffer) for buffer in held.buffer.tolist()],
            size=held.stop - held.start,
            offset=held.start,
            concurrent=(held.lower > step) | (held.upper <= step),
            others=[self.excerpt.others_in(buffer) for buffer in held.buffer.tolist()],
        )
        return tuple(map(Alive, *(rows[field].tolist() for field in Alive.__dataclass_fields__)))


def _bytes_in(held: Rectangles) -> int:
    return covered(held.start, held.stop)


def _holes(held: Rectangles, peak: int) -> Ints:
    order = np.argsort(held.start)
    reached = np.maximum.accumulate(np.concatenate([[0], held.stop[order]]))
    widths = np.append(held.start[order], peak) - reached
    return widths[widths > 0]


def _with_other_streams(held: Rectangles, step: int, clocks: Clocks) -> Rectangles:
    """What is alive at the step, plus what other streams may hold meanwhile.

    Buffers are added largest first, each only if it can share its bytes with none of those already chosen.
    """
    seen, done = clocks.seen[held.buffer], clocks.done[held.buffer]

    def rivals_of(one: int, among: Ints) -> Ints:
        shares = (done[one] <= seen[among]).all(axis=1) | (done[among] <= seen[one]).all(axis=1)
        return among[~shares]

    alive = (held.lower <= step) & (step < held.upper)
    by_size = np.argsort(held.start - held.stop, kind="stable")
    chosen, rivals = np.flatnonzero(alive).tolist(), by_size[~alive[by_size]]
    if not chosen:
        return held.where(alive)
    # Short-lived buffers rule out the most rivals, so they are applied before the list of rivals is cut short.
    for count, one in enumerate(sorted(chosen, key=(held.upper - held.lower).__getitem__), start=1):
        rivals = rivals_of(one, rivals if count <= _FIRST_SIEVES else rivals[:_MOST_RIVALS])
    rivals = rivals[:_MOST_RIVALS]
    while len(rivals):
        chosen.append(rivals[0])
        rivals = rivals_of(rivals[0], rivals[1:])
    return held.where(np.array(chosen))


def fullest_arena(plan: Plan) -> str:
    """The space that does most to set the plan's peak: `main`, a part of a hybrid model, or a pool."""
    arenas = (name for name in plan.spaces if is_arena(name) or name in plan.options.pools)
    return max(arenas, key=lambda name: plan.spaces[name].peak)


def explain(plan: Plan, space: str = "main", step: int | None = None) -> Explanation:
    """What holds the bytes of `space` at `step`, or at the step that needs most."""
    space = fullest_arena(plan) if space == "main" else space
    if space not in plan.spaces:
        known = ", ".join(plan.spaces)
        raise InputError(f"unknown space {space!r}, not one of {known}{suggestion(space, plan.spaces)}")
    own = SpaceIndex(plan, space, buffer_table(plan))
    if step is not None and step not in own.steps:
        raise InputError(f"there is no step {step}; the steps run from {own.steps[0]} to {own.steps[-1]}")
    explainer = Explainer(Excerpt(own))
    return explainer.at(explainer.peak_step if step is None else step)
