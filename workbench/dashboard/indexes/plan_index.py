"""A plan with the tables and lookups that a viewer needs, each worked out once."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from engine import Plan, buffer_table, node_table
from engine.facade import (
    LOADER_TABLES,
    Area,
    Excerpt,
    Explainer,
    Filter,
    SpaceIndex,
    fullest_arena,
    is_arena,
    loader_table,
)
from workbench.dashboard.indexes.by_rows import ByRows, Overwrite
from workbench.dashboard.indexes.runtime_rows import with_runtime_buffers, with_scratch
from workbench.dashboard.indexes.table_notes import (
    shared_buffer_notes,
    with_buffer_notes,
    with_entry_notes,
    with_use_notes,
)
from workbench.present.wording import steps_text

if TYPE_CHECKING:
    from engine.facade import Origin


class PlanIndex:
    """It reads only where things lie, so plans that differ in nothing but their budgets can share one."""

    def __init__(self, plan: Plan, origins: Mapping[str, "Origin"] | None = None) -> None:
        """`origins` are those of a shrunk model's pieces."""
        self.plan, self.origins = plan, origins or {}
        self.steps = plan.program.steps if plan.program else ()
        self.buffer_count = sum(len(space.offsets) for space in plan.spaces.values())
        self._spaces: dict[str, SpaceIndex] = {}
        self._explainers: dict[tuple[str, Filter], Explainer] = {}
        self._tables: dict[str, pd.DataFrame] = {}

    @cached_property
    def space_names(self) -> list[str]:
        """The spaces that hold anything, first the fastest pool or the one that sets the peak."""
        filled = [name for name, space in self.plan.spaces.items() if len(space.offsets)]
        first = [name for name in (*self.plan.options.pools, fullest_arena(self.plan)) if name in filled]
        return list(dict.fromkeys([*first, *filled])) or [fullest_arena(self.plan)]

    @cached_property
    def batches(self) -> list[str]:
        return list(dict.fromkeys(step.batch for step in self.steps if step.batch))

    @cached_property
    def subgraphs(self) -> list[str]:
        return list(dict.fromkeys(step.scope for step in self.steps if step.scope))

    def space(self, name: str = "") -> SpaceIndex:
        """The first space stands in for one that the plan does not have."""
        name = name if name in self.space_names else self.space_names[0]
        if name not in self._spaces:
            self._spaces[name] = SpaceIndex(self.plan, name, self.table("buffers"))
        return self._spaces[name]

    def explainer(self, space: str = "", batch: str = "", subgraph: str = "") -> Explainer:
        """For one excerpt, which it holds. A batch or subgraph that the plan does not have filters nothing."""
        own = self.space(space)
        chosen = Filter(batch if batch in self.batches else "", subgraph if subgraph in self.subgraphs else "")
        if (own.name, chosen) not in self._explainers:
            self._explainers[own.name, chosen] = Explainer(Excerpt(own, chosen))
        return self._explainers[own.name, chosen]

    def space_of(self, name: str) -> str | None:
        """The space of a tensor or buffer."""
        if home := self.plan.homes.get(name):
            return home.space
        return next((space for space in self.space_names if self.space(space).buffer_of(name) is not None), None)

    def area_of(self, name: str) -> Area:
        """The steps and bytes of a tensor or buffer of the plan. Those of a tensor need not be its buffer's."""
        space, program = self.space(self.space_of(name) or ""), self.plan.program
        buffer = space.buffer_of(name)
        assert buffer is not None
        whole = space.extent(buffer)
        if name in self.overwritten:
            return whole._replace(upper=self.overwritten[name].steps.stop)
        if program is None or len(space.tensors[buffer]) < 2 or name not in program.values:
            return whole
        lower = max(program.producer.get(name, whole.lower), whole.lower)
        last = max(self.readers.get(name, ()), default=lower)
        # What a loop reads must also last for its next round.
        last = max([last, *(stop for start, stop in program.loops_around[last] if lower <= start)])
        upper = whole.upper if name in program.outputs else min(max(last, lower) + 1, whole.upper)
        start = whole.start + self.plan.homes[name].shift if whole.start >= 0 else whole.start
        return Area(lower, upper, start, start + program.values[name].size)

    @cached_property
    def by_rows(self) -> ByRows:
        return ByRows(self.plan)

    @cached_property
    def notes(self) -> dict[str, str]:
        return self.by_rows.notes()

    @cached_property
    def overwritten(self) -> dict[str, Overwrite]:
        return {each.input: each for each in self.by_rows.overwrites}

    @cached_property
    def rests(self) -> dict[str, Overwrite]:
        return {each.rest: each for each in self.by_rows.overwrites if each.rest}

    def table(self, name: str) -> pd.DataFrame:
        """Unlike their CSVs, the tables have notes, and include what the runtime takes for itself."""
        if name not in self._tables:
            self._tables[name] = self._make_table(name)
        return self._tables[name]

    def _make_table(self, name: str) -> pd.DataFrame:
        plan = self.plan
        if name == "buffers":
            table, column = with_runtime_buffers(plan, buffer_table(plan)), "id"
            table = with_buffer_notes(table, shared_buffer_notes(plan) | self.notes)
        elif name == "nodes":
            table, column = with_use_notes(plan, with_scratch(plan, node_table(plan)), self.notes), "tensor"
        else:
            return with_entry_notes(loader_table(name, plan)) if name == "addresses" else loader_table(name, plan)
        if self.by_rows.applies:
            table = table.replace({"kind": {"workspace": "scratch"}, "role": {"workspace": "scratch"}})
        if self.origins:
            wholes = [self.origins[piece].tensor if piece in self.origins else "" for piece in table[column]]
            table.insert(list(table).index(column) + 1, "piece_of", wholes)
        return table

    @cached_property
    def piece_names(self) -> dict[str, str]:
        """For each piece, a name that says which part of which original tensor it is."""
        names, counts = {}, Counter[str]()
        for piece, origin in self.origins.items():
            name = f"{origin.tensor}[{origin.start}:{origin.stop}]"
            counts[name] += 1
            names[piece] = f"{name}#{counts[name]}" if counts[name] > 1 else name
        return names

    @cached_property
    def owners(self) -> dict[str, tuple[str, str]]:
        """For the buffers of compiled code that hold no tensor of their own: what each is, and of what."""
        owners = {name: ("rest of ", each.input) for name, each in self.rests.items()}
        for name, steps in self.by_rows.scratch.items():
            user = steps_text(steps.start, steps.stop) if len(steps) > 1 else self.step_name(steps.start)
            owners[name] = "scratch of ", user
        return owners

    @cached_property
    def drawn_names(self) -> dict[str, str]:
        """Where the charts use a name that says more than the plan's own."""
        return self.piece_names | {name: "".join(words) for name, words in self.owners.items()}

    @cached_property
    def table_names(self) -> list[str]:
        """The tables that have rows for this plan. The buffer table is always among them."""
        names = ("nodes", "buffers", *LOADER_TABLES)
        return [name for name in names if name == "buffers" or (self.steps and len(self.table(name)))]

    @cached_property
    def readers(self) -> dict[str, list[int]]:
        """The steps that read each tensor."""
        readers = defaultdict(list)
        for number, step in enumerate(self.steps):
            for tensor in dict.fromkeys(step.inputs):
                readers[tensor].append(number)
        return dict(readers)

    def step_name(self, step: int) -> str:
        return self.steps[step].name if 0 <= step < len(self.steps) else ""


def budgeted_spaces(plan: Plan) -> list[str]:
    """The spaces that `plan.peak` is about."""
    return list(plan.options.pools) or [name for name in plan.spaces if is_arena(name)]


def size_without_reuse(plan: Plan) -> int:
    """What `plan.peak` would be if no two buffers shared a byte."""
    sizes = [int(plan.spaces[name].space.problem.size.sum()) for name in budgeted_spaces(plan) if name in plan.spaces]
    return sum(sizes) if plan.options.pools else max(sizes, default=0)
