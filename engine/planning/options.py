"""Everything that a user can ask of the planner."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from engine.base.errors import InputError, Remedy
from engine.base.values import byte_count, named, read_option
from engine.ir.spaces import MAIN
from engine.planning.option_parts import BEST, Budgets, Layout, Levers, Search, Shrinking
from engine.runtimes.setup import Setup

_POOL_NAME = re.compile(r"[^\W\d][\w.-]*")


@dataclass(frozen=True, kw_only=True)
class Options(Levers, Setup, Shrinking, Budgets, Layout, Search):
    """The command line's planning options, under the same names.

    The types are those of the attributes. As an argument, each also takes the text that the command line takes, such
    as "256KiB" or "10%", and a list of such texts where the flag can be repeated. A mapping may be a list of pairs.
    """

    def __post_init__(self) -> None:
        for name, read, may_be_none in _READERS:
            value = getattr(self, name)
            if name == "capacity" and isinstance(value, str | list | tuple | Mapping):
                self._spread(read_option(name, _budgets_by_space, value))
            elif value is not None or not may_be_none:
                object.__setattr__(self, name, read_option(name, read, value))
        if len(self.priority) == 1 and self.strategy in (BEST, *self.priority):
            object.__setattr__(self, "strategy", self.priority[0])
            object.__setattr__(self, "priority", ())
        self._require_consistent()

    def part(self, kind: type) -> dict[str, Any]:
        """The options of one part, such as `Budgets`, by name."""
        return {each.name: getattr(self, each.name) for each in fields(kind)}

    def without(self, kind: type) -> "Options":
        """With the options of one part at their defaults."""
        return replace(self, **DEFAULTS.part(kind))

    @property
    def setup(self) -> Setup:
        return Setup(**self.part(Setup))

    @property
    def peak_budget(self) -> int | None:
        """The most that the peak may be: the capacity, or all pools together if each has a size."""
        sizes = [size for size in self.pools.values() if size is not None]
        return sum(sizes) if sizes and len(sizes) == len(self.pools) else self.capacity

    @property
    def for_runtime_alone(self) -> "Options":
        """Only those that say which runtime is meant."""
        return Options(runtime=self.runtime, kernels=self.kernels, release=self.release, session=self.session)

    @property
    def has_budget(self) -> bool:
        budgets = self.capacity, self.ram, *self.space_capacities.values(), *self.pools.values()
        return any(budget is not None for budget in budgets)

    @property
    def changed(self) -> list[str]:
        """The names of the options that differ from their defaults. A pin to a pool counts as a use of pools."""
        names = [name for name, value in vars(self).items() if value != getattr(DEFAULTS, name)]
        pins_to_pool = any(isinstance(place, str) and place != MAIN for place in self.pins.values())
        return [*names, "pools"] if pins_to_pool and not self.pools else names

    def _spread(self, budgets: dict[str, int]) -> None:
        object.__setattr__(self, "capacity", budgets.pop(MAIN, None))
        object.__setattr__(self, "space_capacities", {**self.space_capacities, **budgets})

    def _require_consistent(self) -> None:
        if self.in_place_ops and not self.in_place:
            remedy = Remedy("in_place", "turns it on")
            raise InputError("has no effect while in-place use is off", option="in_place_ops", remedy=remedy)
        if self.pools and self.capacity is not None:
            raise InputError("is the budget of one arena; give each pool its size instead", option="capacity")
        for name in (*self.pools, *(place for place in self.pins.values() if isinstance(place, str))):
            if not _POOL_NAME.fullmatch(name) or (name != MAIN and name.lower() == MAIN):
                raise InputError(f"{name!r} cannot name a pool; use a letter, then letters, digits, '_', '-' or '.'")


def _budgets_by_space(value: Any) -> dict[str, int]:
    """From texts of the form [SPACE=]SIZE, or a mapping. The last for a space holds."""
    budgets = {}
    for entry in value.items() if isinstance(value, Mapping) else [value] if isinstance(value, str) else value:
        space, size = entry.rpartition("=")[::2] if isinstance(entry, str) else named(entry)
        budgets[space or MAIN] = byte_count(size)
    return budgets


_READERS = [
    (each.name, read, each.default is None)
    for each in fields(Options)
    for read in getattr(each.type, "__metadata__", ())
]

DEFAULTS = Options()
