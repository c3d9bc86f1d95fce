"""Rigid groups: the distance of each buffer from its group's start, and the pins that fix a group."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from engine.base import limits
from engine.base.arrays import UNSET, Bools, Ints
from engine.base.errors import InputError, clash
from engine.lowering.buffers import Buffer
from engine.lowering.constraints import Constraints

Conflicts = Callable[[Ints, int], Bools]  # which of these buffers may be alive together with that one


class GroupColumns(NamedTuple):
    """Per buffer of a space, as `Problem` takes them."""

    group: Ints
    shift: Ints
    pin: Ints


def form_groups(
    constraints: Constraints, buffers: list[Buffer], conflicts: Conflicts, pins: Mapping[str, int]
) -> GroupColumns:
    """`pins` has the offsets given, by tensor."""
    first_member, shift, pin = list(range(len(buffers))), [0] * len(buffers), [UNSET] * len(buffers)
    groups: defaultdict[str, dict[int, int]] = defaultdict(dict)
    linked = constraints.same_group.linked
    for index, buffer in enumerate(buffers) if linked or pins else ():
        if buffer.name in linked or buffer.name in pins:
            root, position = constraints.same_group.find(buffer.name)
            groups[root][index] = position
    for positions in groups.values():
        lowest, first = min(positions.values()), next(iter(positions))
        shifts = {index: position - lowest for index, position in positions.items()}
        if len(shifts) > 1:
            _require_room(constraints, buffers, shifts, conflicts)
        base = _pinned_base([(buffers[index], own) for index, own in shifts.items()], pins) if pins else None
        for index, own in shifts.items():
            first_member[index], shift[index], pin[index] = first, own, UNSET if base is None else base + own
    limits.require_addressable(max(pin, default=0) + sum([buffer.size + buffer.alignment for buffer in buffers]))
    group = np.unique(np.array(first_member, dtype=np.int64), return_inverse=True)[1]
    return GroupColumns(group, np.array(shift, dtype=np.int64), np.array(pin, dtype=np.int64))


def require_aligned_runs(constraints: Constraints, buffers: list[Buffer]) -> None:
    """Refuse a run whose member is a virtual piece at an unaligned place. Of fused inputs only the first counts."""
    if not constraints.runs:
        return
    buffer_of = {name: buffer for buffer in buffers if "continuous" in buffer.kinds for name in buffer.shifts}
    for run in constraints.runs:
        node = constraints.program.steps[run.step].node
        for name in run.tensors[:1] if run.of_inputs and node.arrangement.input_strides else run.tensors:
            buffer = buffer_of[name]
            if buffer.shifts[name] % constraints.alignment(name):
                cause = f"tensor {name!r} must be aligned, but lies {buffer.shifts[name]:,} bytes into {buffer.name!r}"
                raise clash(_arranger(constraints, buffer, node.name), node.name, cause)


def _arranger(constraints: Constraints, buffer: Buffer, other_than: str = "") -> str:
    """A node that fixes the buffer's place among others; if possible, not the one given."""
    nodes = [constraints.laid_out_by[name] for name in buffer.shifts if name in constraints.laid_out_by]
    return next((node for node in nodes if node != other_than), other_than)


def _require_room(
    constraints: Constraints, buffers: list[Buffer], shifts: dict[int, int], conflicts: Conflicts
) -> None:
    """A group can have thousands of members on the same bytes, so each is held against all earlier ones at once."""
    members = np.array(sorted((index for index in shifts if buffers[index].size), key=shifts.__getitem__), np.int64)
    ends = np.array([shifts[index] + buffers[index].size for index in members.tolist()], np.int64)
    reaching, reached = np.zeros(0, np.int64), 0  # positions among the members, and the highest end so far
    for position, index in enumerate(members.tolist()):
        if reached <= shifts[index]:  # as in a continuous run, whose members lie in a row
            reaching = reaching[:0]
        else:
            reaching = reaching[ends[reaching] > shifts[index]]
            if len(clashing := members[reaching][conflicts(members[reaching], index)]):
                raise _clash(constraints, buffers[clashing[0]], buffers[index])
        reaching, reached = np.concatenate((reaching, [position])), max(reached, shifts[index] + buffers[index].size)


def _clash(constraints: Constraints, earlier: Buffer, later: Buffer) -> InputError:
    second = _arranger(constraints, later)
    first = _arranger(constraints, earlier, second)
    if first == second:
        first = _largest_writer(constraints, earlier, second)
    return clash(first, second, f"their layouts put {earlier.name!r} and {later.name!r} on the same bytes")


def _largest_writer(constraints: Constraints, buffer: Buffer, otherwise: str) -> str:
    program = constraints.program
    largest = max(buffer.shifts, key=constraints.size.__getitem__)
    return program.steps[program.producer[largest]].node.name if largest in program.producer else otherwise


def _pinned_base(members: list[tuple[Buffer, int]], pins: Mapping[str, int]) -> int | None:
    base, pinned = None, ""
    alignment = max(buffer.alignment for buffer, _ in members)
    for buffer, shift in members:
        for name, inner in buffer.shifts.items():
            offset = pins.get(name)
            if offset is None:
                continue
            start = offset - inner - shift
            if start < 0:
                raise InputError(f"tensor {name!r}: its offset {offset:,} leaves no room for what must lie before it")
            if start % alignment:
                raise InputError(f"tensor {name!r}: its offset {offset:,} breaks the alignment of {alignment}")
            if base not in (None, start):
                raise InputError(f"tensors {pinned!r} and {name!r} lie at a fixed distance, which their offsets break")
            base, pinned = start, name
    return base
