"""What a user's function is given."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from engine.base.arrays import UNSET
from engine.packing import problem as inner
from engine.packing.neighbours import Neighbours, neighbours_of
from engine.packing.own.priority import first_fit_in_order


class Problem:
    """The buffers of one memory space. They are numbered from 0, and each tuple has an entry for each.

    A strategy returns an offset for each buffer, such that
    - two buffers that conflict share no byte,
    - each offset is a multiple of its `alignment`, and equals its `pin` if it has one,
    - the members of a group have the same `offset - shift`.
    """

    def __init__(self, whole: inner.Problem) -> None:
        self._whole = whole
        self.ids: tuple[str, ...] = tuple(whole.ids)
        self.size: tuple[int, ...] = tuple(whole.size.tolist())  # in bytes, with any padding
        self.lower: tuple[int, ...] = tuple(whole.lower.tolist())  # it lives for lower <= step < upper
        self.upper: tuple[int, ...] = tuple(whole.upper.tolist())
        self.life: tuple[int, ...] = tuple((whole.upper - whole.lower).tolist())
        self.alignment: tuple[int, ...] = tuple(whole.alignment.tolist())
        self.pin: tuple[int | None, ...] = tuple(None if pin == UNSET else pin for pin in whole.pin.tolist())
        self.group: tuple[int, ...] = tuple(whole.group.tolist())  # its place in `groups`
        self.shift: tuple[int, ...] = tuple(whole.shift.tolist())  # its offset less that of its group

    def __len__(self) -> int:
        return len(self.size)

    def __repr__(self) -> str:
        return f"<Problem of {len(self):,} buffers>"

    @cached_property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """The buffers that move as one. Most groups have one member, and a group is pinned whole or not at all."""
        members: list[list[int]] = [[] for _ in range(max(self.group, default=-1) + 1)]
        for buffer, group in enumerate(self.group):
            members[group].append(buffer)
        return tuple(map(tuple, members))

    @cached_property
    def conflicts(self) -> Sequence[tuple[int, ...]]:
        """The buffers of other groups with which it may share no byte. On several streams, the lives do not tell."""
        return _Conflicts(neighbours_of(self._whole))

    def first_fit(self, order: Iterable[int]) -> list[int]:
        """Offsets that keep every rule: the buffers take the lowest free one, in this order. It names each once."""
        numbers = list(map(operator.index, order))
        if sorted(numbers) != list(range(len(self))):
            raise ValueError(f"the order must hold each number from 0 to {len(self) - 1} once")
        return list(first_fit_in_order(self._whole, np.array(numbers, dtype=np.int64)).tolist())


class _Conflicts(Sequence[tuple[int, ...]]):
    """Millions of pairs take a fifth of the room in an array, so a buffer's tuple is made when it is asked for."""

    def __init__(self, neighbours: Neighbours) -> None:
        self._neighbours = neighbours

    def __len__(self) -> int:
        return len(self._neighbours.entries_from) - 1

    def __getitem__(self, index: Any) -> Any:
        buffer = range(len(self))[index]
        return [self[each] for each in buffer] if isinstance(buffer, range) else tuple(self._neighbours.of(buffer))


OwnStrategy = Callable[[Problem], Any]
