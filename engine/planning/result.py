"""A finished plan."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

from engine.base.arrays import UNSET
from engine.base.errors import about
from engine.ir.fault import Fault
from engine.ir.model import Address, Model
from engine.ir.program import Program, is_arena
from engine.ir.target import Target
from engine.lowering.lowered import Clean, Home
from engine.planning.budgets import exceeds_the_pools, ram_check
from engine.planning.judgement import BudgetCheck, Judgement, beside_the_peak, judge, of_the_file, with_slower_kernels
from engine.planning.options import Options
from engine.planning.spaces import Addresses, SpacePlan
from engine.runtimes.runtime import Footprint, Placed, Runtime

if TYPE_CHECKING:  # a buffer list need not wait for msgspec to load
    from engine.ir.store import VariableStore


class PlanOrigin(StrEnum):
    """Where a plan's offsets come from. For a plan from elsewhere, users see this word in place of a strategy."""

    MADE = "made"  # by a strategy
    STORED = "stored"  # in the model's own file
    SUPPLIED = "given"  # by the user, in a file of its own


@dataclass(frozen=True, eq=False)
class Plan:
    """An address for every tensor. A plan that memplan made has passed the checker; another's may carry faults."""

    model: Model
    options: Options
    target: Target
    runtime: Runtime
    strategy: str  # for a plan from elsewhere, only a label
    program: Program | None  # None for a buffer list
    homes: Mapping[str, Home]
    spaces: Mapping[str, SpacePlan]
    origin: PlanOrigin = PlanOrigin.MADE
    plan_name: str = ""  # of the file or table that a supplied plan came in
    cleans: tuple[Clean, ...] = ()
    store: VariableStore | None = None
    seconds: float = 0.0
    not_counted: tuple[str, ...] = ()
    faults: tuple[Fault, ...] = ()
    notes: tuple[str, ...] = ()
    original: Program | None = None  # the program as the file has it, where a lever has changed it
    bound_over_choices: int | None = None  # no choice of the levers has a lower peak; None if they leave no choice
    traffic: Mapping[str, int] = field(default_factory=dict)  # the bytes read and written in each pool
    bound_with_scratch: int = 0  # the lower bound once the runtime has added its kernels' scratch
    is_left_to_runtime: bool = False  # the runtime's own planner needs less, so the file is best left as it is
    file_flaw: str = ""  # what goes wrong until this plan is embedded, as in "the file ... is unsafe"
    as_it_is: Plan | None = None  # the file without this plan, where that is what the budgets are held against

    @property
    def label(self) -> str:
        """What to call it beside other plans of the same model."""
        return self.plan_name or self.strategy

    @property
    def is_stored(self) -> bool:
        return self.origin is PlanOrigin.STORED

    @property
    def is_from_elsewhere(self) -> bool:
        return self.origin is not PlanOrigin.MADE

    @property
    def is_all_pinned(self) -> bool:
        """Whether its strategy had nothing to place."""
        problems = [each.space.problem for each in self.spaces.values() if each.space.laid_out is None]
        is_pinned = (((each.pin != UNSET) | (each.size == 0)).all() for each in problems)
        return not self.is_from_elsewhere and bool(self.peak) and all(is_pinned)

    @property
    def peak(self) -> int:
        """The size of `main`. The parts of a hybrid model run one at a time, so the largest counts. Pools add up."""
        if self.options.pools:
            return sum(self.pool_peaks.values())
        return max(space.peak for name, space in self.spaces.items() if is_arena(name))

    @property
    def lower_bound(self) -> int:
        """No plan of this model, under these options and with the same choices of the levers, has a lower peak."""
        if self.options.pools:
            return sum(space.lower_bound for name, space in self.spaces.items() if name in self.options.pools)
        return max(space.lower_bound for name, space in self.spaces.items() if is_arena(name))

    @property
    def proved_bound(self) -> int:
        """No plan of this model, under these options, has a lower peak, whatever the levers choose."""
        if self.model.overlaps_on_purpose:
            return 0
        return self.lower_bound if self.bound_over_choices is None else self.bound_over_choices

    @property
    def optimal(self) -> bool:
        """True only when proved, and never for an empty arena beside other spaces that had to be packed."""
        is_empty_beside_others = not self.peak and any(
            each.peak and each.space.laid_out is None for each in self.spaces.values()
        )
        return not self.faults and self.peak == self.proved_bound and not is_empty_beside_others

    @property
    def is_smallest_schedule(self) -> bool:
        """Whether, of a runtime's own schedule, no closer packing exists. Over budget, it chose its smallest."""
        return self.runtime.makes_schedule and self.peak == self.lower_bound

    @property
    def is_slowed(self) -> bool:
        """Whether its kernels have given up speed for the budget."""
        return self.runtime.setup.kernel_scratch != self.options.kernel_scratch

    @cached_property
    def placed(self) -> Placed:
        peaks = {name: space.peak for name, space in self.spaces.items()}
        return Placed(
            self.program,
            Addresses(self.homes, self.spaces),
            peaks,
            is_stored=self.is_stored or self.is_left_to_runtime,
        )

    @cached_property
    def ram(self) -> Footprint:
        """All that the runtime needs with this plan."""
        if self.model.given is None:
            return self.own_ram
        from engine.planning.integer_io import beside_given_files

        return beside_given_files(self.own_ram, [self.model], self.options.setup)

    @cached_property
    def own_ram(self) -> Footprint:
        """Its `as_given` is that of `model` itself, even where that was made from another file."""
        with about(self.model.name):
            footprint = replace(self.runtime.footprint(self.placed), setup=self.runtime.setup)
        return footprint.with_model_array(self.model.source.bytes_in_ram)

    @property
    def peak_as_run(self) -> int:
        """The peak, or the one on the device if that is higher because the runtime will not be given this plan."""
        is_unused = self.is_left_to_runtime or (self.model.overlaps_on_purpose and not self.is_stored)
        return max(self.peak, self.ram.parts["tensors"]) if is_unused else self.peak

    @property
    def peak_with_scratch(self) -> int:
        if not self.runtime.places_buffers_itself:
            return self.peak
        return self.ram.parts.get("tensors", self.peak) + self.ram.parts.get("scratch", 0)

    @property
    def least_ram(self) -> int:
        """No plan of this model, under these options, needs less RAM: closer packing is all that could lower it."""
        return self._ram_at(max(self.proved_bound, self.bound_with_scratch if self.bound_over_choices is None else 0))

    def _ram_at(self, least: int) -> int:
        """If the tensors and scratch were packed into so many bytes, and all other spaces to their bounds."""
        others = (each for name, each in self.spaces.items() if not is_arena(name) and name not in self.options.pools)
        slack = max(0, self.peak_with_scratch - least) + sum(each.peak - each.lower_bound for each in others)
        least = max(0, self.ram.total - slack)
        # The file's own plan may work in place, although these options would not.
        return min(least, self.own_ram.as_given) if self.runtime.places_buffers_itself else least

    @property
    def has_unverified_overlaps(self) -> bool:
        """Whether its maker overlaps tensors on purpose, by knowledge that the file does not hold."""
        return self.is_stored and self.model.overlaps_on_purpose

    @property
    def pool_peaks(self) -> dict[str, int]:
        return {name: self.spaces[name].peak if name in self.spaces else 0 for name in self.options.pools}

    @cached_property
    def budgets(self) -> tuple[BudgetCheck, ...]:
        return tuple((self.as_it_is or self)._budget_checks())

    def _budget_checks(self) -> Iterator[BudgetCheck]:
        options = self.options
        if options.ram is not None:
            as_chosen = self._ram_at(max(self.lower_bound, self.bound_with_scratch))
            yield ram_check(options.ram, self.ram, self.least_ram)._replace(least_as_chosen=as_chosen)
        if options.capacity is not None:
            yield BudgetCheck(
                "capacity", "main", options.capacity, self.peak_as_run, self.proved_bound, self.lower_bound
            )
        for name, capacity in options.space_capacities.items():
            least = self.spaces[name].lower_bound if self.bound_over_choices is None else 0
            yield BudgetCheck("space_capacities", name, capacity, self.spaces[name].peak, least)
        for name, size in options.pools.items():
            if size is not None:
                # If no split into the pools can work, this pool's excess is there to stay.
                least = self.pool_peaks[name] if exceeds_the_pools(options, self.spaces, self.proved_bound) else 0
                yield BudgetCheck("pools", name, size, self.pool_peaks[name], least)

    @property
    def overflow(self) -> int:
        """The bytes by which the plan exceeds its budgets."""
        return sum(check.excess for check in self.budgets)

    @property
    def traffic_shares(self) -> dict[str, float]:
        """Each pool's part of all bytes read and written."""
        total = sum(self.traffic.values())
        return {name: moved / total if total else 0.0 for name, moved in self.traffic.items()}

    @property
    def is_reordered(self) -> bool:
        return self.program is not None and self.original is not None and self.program.step_of != self.original.step_of

    @property
    def overhead(self) -> float:
        """How far the peak is above the bound, as a fraction of the bound."""
        return self.peak / self.lower_bound - 1 if self.lower_bound else 0.0

    @cached_property
    def judgement(self) -> Judgement:
        own = judge(
            self.runtime, self.ram, tuple(self._budget_checks()), self.faults, self.file_flaw, self.is_smallest_schedule
        )
        own = beside_the_peak(own, self.ram, self.peak)
        if self.is_slowed:
            return with_slower_kernels(own)
        return of_the_file(self.as_it_is.judgement, own) if self.as_it_is else own

    @property
    def fits(self) -> bool | None:
        """None without a budget, and where the answer is not known."""
        return self.judgement.fits

    @property
    def verdict(self) -> str | None:
        return self.judgement.verdict

    def address(self, tensor: str) -> Address | None:
        """Where a tensor or workspace starts; None if it lies outside the plan."""
        return self.placed.addresses.get(tensor)

    def noting(self, *notes: str) -> Plan:
        return replace(self, notes=self.notes + notes)

    def summary(self) -> dict[str, Any]:
        """The figures as JSON data, as the command prints them."""
        spaces = {
            name: {"peak": space.peak, "lower_bound": space.lower_bound, "buffers": len(space.offsets)}
            for name, space in self.spaces.items()
        }
        if not self.options.pools:
            spaces["main"] |= {"peak": self.peak, "lower_bound": self.lower_bound}
        spaces |= {name: {"peak": 0, "lower_bound": 0, "buffers": 0} for name in self.traffic if name not in spaces}
        return {
            "model": self.model.name,
            "strategy": self.strategy,
            "target": self.target.name,
            "peak": self.peak,
            "lower_bound": self.lower_bound,
            "optimal": self.optimal,
            "all_pinned": self.is_all_pinned,
            "capacity": self.options.capacity,
            **self.judgement.summary(),
            "buffers": sum(len(space.offsets) for space in self.spaces.values()),
            "seconds": self.seconds,
            "spaces": spaces,
            "not_counted": list(self.not_counted),
            "safe": not self.faults,
            "faults": [fault.message for fault in self.faults],
            "notes": list(self.notes),
            "ram": self.ram.summary() | {"budget": self.options.ram},
            **self._lever_summary(),
            **({"integer_io": self.model.ends.summary()} if self.model.ends else {}),
        }

    def _lever_summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"proved_bound": self.proved_bound, "reordered": self.is_reordered}
        if self.options.pools:
            peaks, shares = self.pool_peaks, self.traffic_shares
            summary["pools"] = {
                name: {"size": size, "peak": peaks[name], "traffic": self.traffic[name], "share": shares[name]}
                for name, size in self.options.pools.items()
            }
            summary["fast_share"] = next(iter(shares.values()))
        return summary
