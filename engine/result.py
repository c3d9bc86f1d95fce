"""A finished plan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from engine.check.fault import Fault
from engine.graph.program import Program, is_arena
from engine.graph.store import VariableStore
from engine.graph.target import Target
from engine.lowering.lowered import Clean, Home, Space
from engine.model import Address, Model
from engine.options import Options
from engine.problem import Blocks, Ints

Verdict = Literal["fits", "impossible", "not found"]


@dataclass(frozen=True, eq=False)
class SpacePlan:
    """The offsets of one memory space."""

    space: Space
    offsets: Ints
    peak: int
    lower_bound: int
    blocks: Blocks | None = None


@dataclass(frozen=True, eq=False)
class Plan:
    """An address for every tensor. A plan that memplan made has passed the checker; another's may carry faults."""

    model: Model
    options: Options
    target: Target
    strategy: str  # `stored` or `given` for a plan from elsewhere
    program: Program | None  # None for a buffer list
    homes: Mapping[str, Home]
    spaces: Mapping[str, SpacePlan]
    cleans: tuple[Clean, ...] = ()
    store: VariableStore | None = None
    seconds: float = 0.0
    not_counted: tuple[str, ...] = ()
    faults: tuple[Fault, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def peak(self) -> int:
        """The size of `main`. The parts of a hybrid model run one at a time, so the largest counts."""
        return max(space.peak for name, space in self.spaces.items() if is_arena(name))

    @property
    def lower_bound(self) -> int:
        """No plan of this model, under these options, has a lower peak."""
        return max(space.lower_bound for name, space in self.spaces.items() if is_arena(name))

    @property
    def optimal(self) -> bool:
        return not self.faults and self.peak == self.lower_bound

    @property
    def overhead(self) -> float:
        """How far the peak is above the bound, as a fraction of the bound."""
        return self.peak / self.lower_bound - 1 if self.lower_bound else 0.0

    @property
    def fits(self) -> bool | None:
        return None if self.options.capacity is None else self.peak <= self.options.capacity

    @property
    def verdict(self) -> Verdict | None:
        """`impossible` is a proof; `not found` means that more effort or another strategy may still succeed."""
        if self.options.capacity is None:
            return None
        if self.fits:
            return "fits"
        return "impossible" if self.lower_bound > self.options.capacity else "not found"

    def address(self, tensor: str) -> Address | None:
        """Where a tensor or workspace starts; None if it lies outside the plan."""
        home = self.homes.get(tensor)
        if home is None:
            return None
        return Address(home.space, int(self.spaces[home.space].offsets[home.buffer]) + home.shift)

    def summary(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        spaces = {
            name: {"peak": space.peak, "lower_bound": space.lower_bound, "buffers": len(space.offsets)}
            for name, space in self.spaces.items()
        }
        spaces["main"] |= {"peak": self.peak, "lower_bound": self.lower_bound}
        return {
            "strategy": self.strategy,
            "target": self.target.name,
            "peak": self.peak,
            "lower_bound": self.lower_bound,
            "optimal": self.optimal,
            "capacity": self.options.capacity,
            "fits": self.fits,
            "verdict": self.verdict,
            "buffers": sum(len(space.offsets) for space in self.spaces.values()),
            "seconds": self.seconds,
            "spaces": spaces,
            "not_counted": list(self.not_counted),
            "safe": not self.faults,
            "faults": [fault.message for fault in self.faults],
            "notes": list(self.notes),
        }
