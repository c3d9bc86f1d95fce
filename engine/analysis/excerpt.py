"""What a filter lets through of a plan. Every chart, table and explanation is built from one excerpt, so they agree."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.analysis.space_index import SpaceIndex
from engine.analysis.usage import Usage, usage_of
from engine.base.arrays import Bools, Ints


class Filter(NamedTuple):
    """An empty name lets everything through."""

    batch: str = ""
    subgraph: str = ""


class Excerpt:
    """The steps that pass a filter, and the buffers of one space that those steps use."""

    def __init__(self, space: SpaceIndex, chosen: Filter = Filter()) -> None:  # noqa: B008
        self.space, self.filter = space, chosen
        self.steps = _steps_that_pass(space, chosen)  # None for all
        exists = _in_batch(space, chosen.batch)
        used = [] if self.steps is None else _made_in_batch(space, space.names_at(self.steps), chosen.batch)
        self._used = set(used)
        self._names = {buffer: name for name in reversed(used) if (buffer := space.buffer_of(name)) is not None}
        self.passes = exists if self.steps is None else exists & np.isin(np.arange(len(space)), list(self._names))
        everything = space.rectangles
        # A buffer that the filter hides still takes its bytes, unless it belongs to another batch.
        self.existing = everything if exists.all() else everything.where(exists[everything.buffer])
        self.rectangles = everything if self.passes.all() else everything.where(self.passes[everything.buffer])

    @cached_property
    def usage(self) -> Usage:
        return usage_of(self.rectangles, self.space.label)

    def buffer_of(self, name: str) -> int | None:
        buffer = self.space.buffer_of(name)
        return buffer if buffer is not None and self.passes[buffer] else None

    def shows(self, name: str) -> bool:
        """A buffer passes if any of its tensors does, so the filter may still hide others of them."""
        return self.buffer_of(name) is not None and (self.steps is None or name in self._used)

    def tensors_of(self, buffer: int) -> list[str]:
        return [name for name in self.space.tensors[buffer] if self.steps is None or name in self._used]

    def tensors_at(self, buffer: int, address: int) -> list[str]:
        return list(filter(self.shows, self.space.tensors_at(buffer, address)))

    def others_in(self, buffer: int) -> int:
        """How many tensors beside `name_of` the buffer's size, offset and life are about."""
        names = self.space.tensors[buffer]
        if len(names) < 2 or (len(self.tensors_of(buffer)) == 1 and self.space.fills(self.name_of(buffer), buffer)):
            return 0
        return len(names) - 1

    def name_of(self, buffer: int) -> str:
        """A shared buffer goes by the name that the steps which pass the filter know it by."""
        return self._names.get(buffer) or self.space.ids[buffer]

    def has_step(self, step: int) -> bool:
        return step in self.space.steps and (self.steps is None or step in self.steps)

    def nearest_step(self, step: int) -> int:
        step = min(max(step, self.space.steps[0]), self.space.steps[-1])
        return step if self.steps is None else int(self.steps[np.abs(self.steps - step).argmin()])

    def step_in_life(self, buffer: int, near: int | None = None) -> int:
        """The step of a buffer's life that is nearest to `near`, or else its first."""
        lower, last = int(self.space.lower[buffer]), int(self.space.upper[buffer]) - 1
        step = min(max(lower if near is None else near, lower), last)
        own = () if self.steps is None else self.steps[(self.steps >= lower) & (self.steps <= last)].tolist()
        return min(own, key=lambda other: abs(other - step), default=step)

    def next_step(self, step: int, direction: int) -> int | None:
        """The steps of a buffer list may be sparse, so there it is the next one at which something happens."""
        stops = self.steps if self.space.program_steps else self.usage.steps
        if stops is None:
            found: int | None = step + direction
        else:
            index = np.searchsorted(stops, step, "right" if direction > 0 else "left") - (direction < 0)
            found = int(stops[index]) if 0 <= index < len(stops) else None
        return found if found is not None and found in self.space.steps else None

    def next_buffer(self, buffer: int | None, direction: int) -> int | None:
        """The buffer that is first written after this one, or before it; the very first for None."""
        order = self._by_first_write
        place = 0 if buffer is None else int(np.flatnonzero(order == buffer)[0]) + direction
        return int(order[place]) if 0 <= place < len(order) else None

    @cached_property
    def _by_first_write(self) -> Ints:
        order = np.argsort(self.space.lower, kind="stable")
        return order[self.passes[order]]

    def passing(self, table: pd.DataFrame) -> Bools:
        """The rows of any of the plan's tables that name no step or buffer which the filter hides."""
        passes = np.ones(len(table), dtype=bool)
        if self.steps is not None and "step" in table:
            passes &= table["step"].isin(self.steps).to_numpy(bool)
        if self.steps is not None and (column := next((name for name in ("id", "tensor") if name in table), None)):
            hidden = np.flatnonzero(~self.passes).tolist()
            names = {name for buffer in hidden for name in (self.space.ids[buffer], *self.space.tensors[buffer])}
            if column == "tensor":
                names.update(name for held in self.space.tensors for name in held if name not in self._used)
            passes &= ~table[column].isin(names).to_numpy(bool)
        return passes


def _in_batch(space: SpaceIndex, batch: str) -> Bools:
    """The buffers that exist when this batch runs."""
    if not batch:
        return np.ones(len(space), dtype=bool)
    own = space.batch_names.index(batch) if batch in space.batch_names else 0
    return np.isin(space.label, (0, own))


def _made_in_batch(space: SpaceIndex, names: list[str], batch: str) -> list[str]:
    """The node that merges the batches reads a tensor of each, but only one of them is ever made."""
    producer, steps = space.plan.program.producer if space.plan.program else {}, space.program_steps
    return [name for name in names if not batch or name not in producer or steps[producer[name]].batch in (None, batch)]


def _steps_that_pass(space: SpaceIndex, chosen: Filter) -> Ints | None:
    """A subgraph includes those nested in it, and a step without a label belongs to every batch."""
    if chosen == Filter():
        return None
    steps = space.program_steps
    own = [number for number, step in enumerate(steps) if step.scope == chosen.subgraph]
    numbers = range(own[0], own[-1] + 1) if chosen.subgraph else range(len(steps))
    passing = [number for number in numbers if not chosen.batch or steps[number].batch in (None, chosen.batch)]
    return np.array(passing or numbers, dtype=np.int64)
