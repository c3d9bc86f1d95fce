"""One memory space of a plan, as arrays with an entry per buffer."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.analysis.usage import Rectangles, rectangles_of
from engine.base.arrays import UNSET, Ints
from engine.ir.fault import Fault
from engine.ir.program import Step
from engine.planning.result import Plan


class Area(NamedTuple):
    """The steps `[lower, upper)` by the addresses `[start, stop)`."""

    lower: int
    upper: int
    start: int
    stop: int


class SpaceIndex:
    """A buffer is known by its number, which is its row in `buffers` and its place in every array.

    Rows of the table beyond the plan's own buffers are bytes that the runtime takes for itself.
    """

    def __init__(self, plan: Plan, name: str, buffer_table: pd.DataFrame) -> None:
        self.plan, self.name = plan, name
        self.buffers = buffer_table[buffer_table["space"] == name].reset_index(drop=True)
        self.ids: list[str] = self.buffers["id"].tolist()
        self.lower, self.upper, self.offset, self.size, self.stored = (
            self.buffers[column].to_numpy(np.int64, na_value=UNSET)
            for column in ("lower", "upper", "offset", "size", "stored")
        )
        placed = plan.spaces[name]
        self.planned_count, self.planned_peak = len(placed.offsets), placed.peak
        self.lower_bound, self.blocks, self.clocks = placed.lower_bound, placed.blocks, placed.space.problem.clocks
        self.is_laid_out = placed.space.laid_out is not None  # weights and variables, which never share bytes
        self.batch_names = placed.space.labels

        added = np.arange(self.planned_count, len(self))
        starts, stops = self.offset[added], self.offset[added] + self.size[added]
        own = added, self.lower[added], self.upper[added], starts, stops
        self.rectangles = Rectangles(*map(np.append, rectangles_of(placed), own))
        self.peak = int(stops.max(initial=placed.peak))
        is_scratch = (self.buffers["producer"][self.planned_count :] != "").to_numpy(bool)
        self.reused_top = int(stops[is_scratch].max(initial=placed.peak))  # what lies above is held all the time
        self.kinds = [*placed.space.kinds, *((kind,) for kind in self.buffers["kind"][self.planned_count :])]
        self.tensors = [*placed.space.tensors, *[()] * len(added)]
        self.label = np.pad(placed.space.problem.label, (0, len(added)))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def program_steps(self) -> tuple[Step, ...]:
        """Empty for a buffer list."""
        return self.plan.program.steps if self.plan.program else ()

    @cached_property
    def steps(self) -> range:
        if self.plan.program or not len(self):
            return range(max(len(self.program_steps), int(self.upper.max(initial=1))))
        return range(int(self.lower.min()), int(self.upper.max()))  # a buffer list may count from anywhere

    @cached_property
    def is_padded(self) -> bool:
        return bool((self.size != self.stored).any())

    @cached_property
    def has_shared_buffers(self) -> bool:
        return self.plan.program is not None and any(len(names) > 1 for names in self.tensors)

    @cached_property
    def without_tensors(self) -> dict[str, int]:
        """The buffers that hold no tensor, such as guards and scratch, by id."""
        return {name: buffer for buffer, name in enumerate(self.ids) if name not in self.plan.homes}

    def buffer_of(self, name: str) -> int | None:
        """The buffer that holds this tensor or has this id, if it lies in this space."""
        home = self.plan.homes.get(name)
        if home is None:
            return self.without_tensors.get(name)
        return home.buffer if home.space == self.name else None

    def names_at(self, steps: Ints) -> list[str]:
        """All that these steps read, write or zero in this space, in the order in which they first do so."""
        numbers = set(steps.tolist())
        nodes = [self.program_steps[number] for number in steps.tolist()]
        names = [name for node in nodes for name in (*node.inputs, *node.outputs, *node.workspaces)]
        names += [clean.tensor for clean in self.plan.cleans if clean.step in numbers]
        # A guard ends with the node that it protects, and scratch with the node that uses it.
        names += [name for name, buffer in self.without_tensors.items() if self.upper[buffer] - 1 in numbers]
        return [name for name in dict.fromkeys(names) if self.buffer_of(name) is not None]

    def tensors_at(self, buffer: int, address: int) -> list[str]:
        """Those of a shared buffer whose data lies there. One piece's padding may be the next one's data."""
        homes, values = self.plan.homes, self.plan.program.values if self.plan.program else {}
        inside = address - int(self.offset[buffer])
        sizes = {name: values[name].raw_size or values[name].size for name in self.tensors[buffer] if name in values}
        return [name for name, size in sizes.items() if 0 <= inside - homes[name].shift < size]

    def fills(self, name: str, buffer: int) -> bool:
        """Whether a tensor's offset and size are those of its buffer."""
        value = self.plan.program.values.get(name) if self.plan.program else None
        return value is None or (self.plan.homes[name].shift, value.size) == (0, self.stored[buffer])

    def subgraphs_of(self, buffer: int) -> list[str]:
        """Every subgraph that reads or writes it."""
        own = set(self.tensors[buffer])
        steps = (step for step in self.program_steps[self.lower[buffer] : self.upper[buffer]] if step.scope)
        users = (step for step in steps if own.intersection(step.inputs + step.outputs + step.workspaces))
        return list(dict.fromkeys(step.scope for step in users))

    def extent(self, buffer: int) -> Area:
        start = int(self.offset[buffer])
        return Area(int(self.lower[buffer]), int(self.upper[buffer]), start, start + int(self.size[buffer]))

    def place_of(self, fault: Fault) -> Area | None:
        """Where a fault happens, if it has a place in this space."""
        buffers = [buffer for tensor in fault.tensors if (buffer := self.buffer_of(tensor)) is not None]
        if fault.space not in (None, self.name) or not buffers or self.offset[buffers[0]] < 0:
            return None
        lower, upper = int(self.lower[buffers].max()), int(self.upper[buffers].min())
        if upper <= lower:  # the two meet only when streams run in another order
            lower = lower if fault.step is None else fault.step
            upper = lower + 1
        if fault.start is None or fault.stop is None:
            return self.extent(buffers[0])._replace(lower=lower, upper=upper)
        return Area(lower, upper, fault.start, fault.stop)
