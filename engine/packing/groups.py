"""A problem seen as *rigid groups*: buffers at fixed distances from each other, which need one offset together."""

import math
from typing import NamedTuple

import numpy as np

from engine.base.arrays import UNSET, Ints
from engine.base.errors import InputError
from engine.packing.problem import BlockPolicy, Clocks, Problem

MAX_ADDRESS = 2**63 - 2


class Groups(NamedTuple):
    extent: Ints  # from the group's offset to its last byte
    alignment: Ints
    pin: Ints

    @property
    def pinned_top(self) -> int:
        return int((self.pin + self.extent)[(self.pin != UNSET) & (self.extent > 0)].max(initial=0))

    @property
    def ceiling(self) -> int:
        """No order of placement leads to a higher address."""
        free = (self.pin == UNSET) & (self.extent > 0)
        padding = self.alignment - 1
        return self.pinned_top + _exact_sum(self.extent[free]) + _exact_sum(padding[free]) + int(padding.max(initial=0))


def groups_of(problem: Problem) -> Groups:
    """Refuses a problem in which some order of placement would pass 64 bits, so that no strategy has to check."""
    count = int(problem.group.max(initial=-1)) + 1
    extent = np.zeros(count, dtype=np.int64)
    np.maximum.at(extent, problem.group, np.where(problem.size > 0, problem.shift + problem.size, 0))
    groups = Groups(extent, _alignments(problem, count), group_offsets(problem, problem.pin))
    _require_addressable(groups.ceiling)
    return groups


def group_offsets(problem: Problem, offsets: Ints) -> Ints:
    """Per group, the offset that its members' `offsets` imply; UNSET where they give none."""
    implied = np.full(problem.group.max(initial=-1) + 1, UNSET, dtype=np.int64)
    np.maximum.at(implied, problem.group, offsets - problem.shift)
    return implied


def restricted(problem: Problem, groups: Ints) -> Problem:
    """The buffers of some groups, which are given in rising order."""
    kept = np.flatnonzero(np.isin(problem.group, groups, kind="table"))
    columns = ("size", "lower", "upper", "alignment", "shift", "pin", "hint", "label")
    return Problem(
        ids=[problem.ids[row] for row in kept.tolist()],
        group=np.searchsorted(groups, problem.group[kept]),
        gaps={new: problem.gaps[old] for new, old in enumerate(kept.tolist()) if old in problem.gaps},
        clocks=problem.clocks and Clocks(*(column[kept] for column in problem.clocks)),
        policy=problem.policy and BlockPolicy._make(column[kept] for column in problem.policy),
        **{name: getattr(problem, name)[kept] for name in columns},
    )


def _alignments(problem: Problem, count: int) -> Ints:
    alignment = np.ones(count, dtype=np.int64)
    np.maximum.at(alignment, problem.group, problem.alignment)
    for buffer in np.flatnonzero(alignment[problem.group] % problem.alignment):
        common = math.lcm(int(alignment[problem.group[buffer]]), int(problem.alignment[buffer]))
        _require_addressable(common)
        alignment[problem.group[buffer]] = common
    return alignment


def _exact_sum(values: Ints) -> int:
    """Adds the high and low halves apart, so that the sum cannot overflow."""
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())


def _require_addressable(address: int) -> None:
    if address > MAX_ADDRESS:
        raise InputError(f"sizes, alignments and pinned offsets add up to {address:,} bytes, beyond 64-bit addresses")
