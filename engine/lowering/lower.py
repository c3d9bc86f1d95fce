"""From a program to one problem per space."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from engine.base import limits
from engine.base.arrays import UNSET, Bools, Ints
from engine.ir.graph import EXTERNAL, MAIN, VARIABLES, WEIGHTS
from engine.ir.program import Program
from engine.ir.store import VariableStore
from engine.lowering.aliases import link_aliases
from engine.lowering.alignment import align_groups
from engine.lowering.atomic import add_cleans
from engine.lowering.buffers import Buffer, form_buffers
from engine.lowering.constraints import Constraints
from engine.lowering.continuous import link_runs
from engine.lowering.groups import form_groups, require_aligned_runs
from engine.lowering.lowered import KINDS, Home, Lowered, Space
from engine.lowering.overwrites import refuse_overwrites
from engine.lowering.policy import PolicyMaker
from engine.lowering.regions import link_regions
from engine.lowering.spaces import assign_spaces
from engine.lowering.state import link_state, state_notes
from engine.lowering.updates import examine_updates
from engine.lowering.uses import add_accesses, add_inputs_and_outputs, add_lasting
from engine.lowering.variables import place_variables
from engine.lowering.virtual import link_virtual
from engine.lowering.weights import place_weights
from engine.packing.problem import Clocks, Problem
from engine.program.timeline import Timeline

RULES = (
    add_accesses,
    add_lasting,
    add_inputs_and_outputs,
    link_aliases,
    assign_spaces,
    link_virtual,
    link_runs,
    add_cleans,
    link_regions,
    link_state,
    align_groups,
)


def lower(program: Program, store: VariableStore | None = None, *, pinned: bool = True) -> Lowered:
    """With `pinned` false, the graph's own offsets are left for the checker to judge."""
    constraints = Constraints(program, {name: value.size for name, value in program.values.items()})
    for rule in RULES:
        rule(constraints)
    buffers = form_buffers(constraints)
    limits.require_at_most(len(buffers), limits.MAX_BUFFERS, "buffers")
    timeline = Timeline(program)
    require_aligned_runs(constraints, buffers)
    refuse_overwrites(constraints, buffers, timeline)
    notes = (*examine_updates(constraints, buffers, timeline), *state_notes(program))

    by_space: defaultdict[str, list[Buffer]] = defaultdict(list, {MAIN: []})
    for buffer in buffers:
        by_space[buffer.space].append(buffer)
    by_space.pop(EXTERNAL, None)
    policy = PolicyMaker(constraints)
    given = {name: value.spec.offset for name, value in program.values.items() if value.spec.offset is not None}
    pins = given if pinned else {}
    spaces = {
        name: _space(constraints, by_space[name], timeline, policy, pins)
        for name in sorted(by_space, key=lambda name: (name != MAIN, name in (WEIGHTS, VARIABLES)))
    }
    if WEIGHTS in spaces:
        offsets, size = place_weights(program, by_space[WEIGHTS], spaces[WEIGHTS].problem.pin.tolist())
        spaces[WEIGHTS] = _laid_out(spaces[WEIGHTS], offsets, size)
    offsets, store = place_variables(program, by_space.get(VARIABLES, []), store)
    if VARIABLES in spaces:
        spaces[VARIABLES] = _laid_out(spaces[VARIABLES], offsets, store.used)
    homes = {
        name: Home(space, index, shift)
        for space, members in by_space.items()
        for index, buffer in enumerate(members)
        for name, shift in buffer.shifts.items()
    }
    return Lowered(spaces, homes, tuple(constraints.cleans), store, notes)


def _ints(values: list[int]) -> Ints:
    return np.array(values, dtype=np.int64)


def _laid_out(space: Space, offsets: list[int], size: int) -> Space:
    return replace(space, problem=replace(space.problem, pin=_ints(offsets)), laid_out=size)


def _space(
    constraints: Constraints, buffers: list[Buffer], timeline: Timeline, policy: PolicyMaker, pins: Mapping[str, int]
) -> Space:
    clocks = _lives(buffers, timeline)
    labels = ("", *dict.fromkeys(buffer.label for buffer in buffers if buffer.label))
    label = _ints([labels.index(buffer.label or "") for buffer in buffers])
    columns = form_groups(constraints, buffers, partial(_conflicts, clocks, label), pins)
    tensors = [tuple(buffer.shifts) for buffer in buffers]
    is_laid_out = bool(buffers) and buffers[0].space in (WEIGHTS, VARIABLES)  # no strategy runs on these
    upper = clocks.done.max(axis=1, initial=0).astype(np.int64)
    lower = _ints([0 if buffer.from_start else buffer.steps[0] for buffer in buffers])
    problem = Problem(
        ids=[names[0] for names in tensors],
        size=_ints([buffer.size for buffer in buffers]),
        lower=lower,
        upper=upper,
        alignment=_ints([buffer.alignment for buffer in buffers]),
        group=columns.group,
        shift=columns.shift,
        pin=columns.pin,
        hint=np.full(len(buffers), UNSET, dtype=np.int64),
        label=label,
        clocks=clocks if constraints.program.lanes > 1 else None,
        policy=None if is_laid_out else policy(buffers, upper, timeline.track[lower]),
    )
    return Space(
        problem=problem,
        stored=_ints([buffer.stored for buffer in buffers]),
        kinds=[
            tuple(filter(buffer.kinds.__contains__, KINDS)) if buffer.kinds else ("activation",) for buffer in buffers
        ],
        tensors=tensors,
        labels=labels,
    )


def _lives(buffers: list[Buffer], timeline: Timeline) -> Clocks:
    tracks = timeline.seen.shape[1]
    limits.require_at_most(len(buffers) * tracks, limits.MAX_CLOCK_ENTRIES, "buffers x streams")
    # An input that nothing reads is still written before the first step.
    touches = [buffer.steps or [0] for buffer in buffers]
    steps = _ints(list(chain.from_iterable(touches)))
    owners = np.repeat(np.arange(len(buffers)), list(map(len, touches)))
    seen = np.full((len(buffers), tracks), timeline.length, dtype=np.int32)
    done = np.zeros((len(buffers), tracks), dtype=np.int32)
    for track in range(tracks):
        np.minimum.at(seen[:, track], owners, timeline.seen[steps, track])
    np.maximum.at(done, (owners, timeline.track[steps]), (steps + 1).astype(np.int32))
    seen[[buffer.from_start for buffer in buffers]] = 0
    done[[buffer.to_end for buffer in buffers]] = timeline.length
    return Clocks(seen, done)


def _conflicts(clocks: Clocks, label: Ints, others: Ints, one: int) -> Bools:
    is_before = (clocks.done[others] <= clocks.seen[one]).all(axis=1)
    is_after = (clocks.done[one] <= clocks.seen[others]).all(axis=1)
    is_other_batch = (label[others] != label[one]) & (label[others] != 0) & (label[one] != 0)
    return np.asarray(~(is_before | is_after | is_other_batch))
