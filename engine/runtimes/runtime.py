"""What the rest of the engine asks of a runtime."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from threading import Event
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from engine.ir.in_place import InPlaceRule
from engine.ir.model import Address, Model
from engine.ir.program import Program
from engine.ir.spaces import MAIN, VARIABLES, WEIGHTS
from engine.ir.target import Target
from engine.runtimes.in_place import OPERATORS
from engine.runtimes.setup import Setup

if TYPE_CHECKING:  # a buffer list need not wait for msgspec to load
    from engine.ir.graph import Graph

MODEL_ARRAY = "model array"  # the part for a model whose own bytes lie in RAM
_LASTING = (WEIGHTS, VARIABLES, "state", MODEL_ARRAY)  # parts that a model keeps while another runs


class Placed(NamedTuple):
    """A plan, as far as a runtime sees it."""

    program: Program | None  # its steps are in the plan's order; None for a buffer list
    addresses: Mapping[str, Address]  # by tensor
    peaks: Mapping[str, int]  # by space
    is_stored: bool = False  # it is the plan that the file holds, exactly as the file has it


class NodeCost(NamedTuple):
    """What one node adds to the tensors."""

    node: str
    op: str
    scratch: int
    persistent: int


class Reserved(NamedTuple):
    """Bytes that the runtime takes for itself, where they lie. Without a node, they are held all the time."""

    part: str  # a key of `Footprint.parts`
    offset: int
    size: int
    node: str = ""


class ReleaseNeed(NamedTuple):
    """What the same file needs with an older release of the runtime."""

    release: str  # a value for `Setup.release`
    title: str  # in a user's words
    total: int
    as_given: int
    failure: str = ""  # why that release cannot run it


def in_ranges(releases: Iterable[ReleaseNeed]) -> Iterator[ReleaseNeed]:
    """Neighbours that need the same, as one entry with a name such as "2025-07 to 2026-01"."""
    for _, alike in groupby(releases, key=lambda each: bool(each.failure) or each.total):
        newest, *older = alike
        yield newest._replace(release=f"{older[-1].release} to {newest.release}") if older else newest


@dataclass(frozen=True)
class Footprint:
    """The RAM that a runtime needs with one plan."""

    runtime: str
    parts: Mapping[str, int]  # they add up to `total`
    as_given: int  # the total for the file as it is
    kernels: str | None = None
    version: str = ""  # of the runtime and library whose rules were followed
    unknown: tuple[str, ...] = ()  # sentences on whatever makes the figure inexact
    has_unknown_part: bool = False  # memory of unknown size comes on top, so no budget is certain to hold
    errs_high: bool = False  # it errs on the high side, and the real need lies between `certain` and the total
    certain: int = 0  # of a ceiling, the bytes that are needed for sure
    is_measured: bool = False  # the total is what a run took
    ignores_plan: bool = False  # the plan cannot be written into the file, so this is the file's own figure
    given_runtime: str = ""  # the runtime that `as_given` is for, if this one never runs the file itself
    is_one_array: bool = False  # the user declares it as one array, the arena, and the file can hold its plan
    is_plan_alone: bool = False  # no runtime is known that would add to the plan's own spaces
    failure: str = ""  # why the runtime cannot load or run this model at all, naming the operator
    notes: tuple[str, ...] = ()  # what else a reader of the figure should know
    provisos: Mapping[str, str] = field(default_factory=dict)  # by name, why only some firmware runs it right
    releases: Sequence[ReleaseNeed] = ()  # where no release was chosen, the known ones that need something else
    setup: Setup = field(default_factory=Setup, repr=False, compare=False)  # what it was worked out for
    costs: tuple[NodeCost, ...] = field(default=(), repr=False)
    reserved: tuple[Reserved, ...] = field(default=(), repr=False)

    @property
    def total(self) -> int:
        return sum(self.parts.values())

    @property
    def exact(self) -> bool:
        return not (self.unknown or self.has_unknown_part or self.errs_high or self.is_measured or self.failure)

    @property
    def lasting(self) -> int:
        """The bytes that outlive a run."""
        return sum(self.parts.get(name, 0) for name in _LASTING)

    @property
    def follows_plan(self) -> bool:
        """Whether another plan would change it."""
        return not (self.errs_high or self.is_measured or self.ignores_plan)

    @property
    def model_array(self) -> int:
        return self.parts.get(MODEL_ARRAY, 0)

    @property
    def arena(self) -> int:
        """The bytes to hand to the runtime."""
        return self.total - self.model_array

    @property
    def name(self) -> str:
        """What its users call it."""
        return "arena" if self.is_one_array and not self.model_array else "RAM"

    @property
    def qualifier(self) -> str:
        """What to say before the total, with its space."""
        if self.has_unknown_part or self.failure:
            return "about " if self.errs_high else "at least "
        if self.errs_high:
            return "at most "
        return "" if self.exact or self.is_measured or self.is_plan_alone else "about "

    @property
    def other_releases(self) -> str:
        """What they need, in a few words; empty if all need the same."""
        ranges = in_ranges(self.releases)
        return "; ".join(f"{e.release}: {'cannot run' if e.failure else f'{e.total:,} bytes'}" for e in ranges)

    def with_model_array(self, size: int) -> Footprint:
        """For a model whose own bytes lie in RAM."""
        if not size:
            return self
        if self.given_runtime:  # where that one cannot run the file, there is no figure to add to
            return self if self.as_given == self.total else replace(self, as_given=self.as_given + size)
        note = (
            f"The model's array takes {size:,} bytes of RAM beside the arena's {self.total:,}, as only a plain const "
            "array stays in flash. Declare it const; embedding the plan in a C file does so."
        )
        releases = (each._replace(total=each.total + size, as_given=each.as_given + size) for each in self.releases)
        return replace(
            self,
            parts={**self.parts, MODEL_ARRAY: size},
            as_given=self.as_given + size,
            releases=tuple(releases),
            notes=(*self.notes, note),
        )

    def summary(self) -> dict[str, Any]:
        """The `ram` object of a plan's summary."""
        return {
            "total": self.total,
            "as_given": self.as_given,
            "parts": dict(self.parts),
            "runtime": self.runtime,
            "kernels": self.kernels,
            "version": self.version,
            "exact": self.exact,
            "unknown": [*filter(None, [self.failure]), *self.unknown],
            "loads": not self.failure,
            "notes": list(self.notes),
            "provisos": dict(self.provisos),
            "releases": [each._asdict() for each in self.releases],
        }


class Runtime:
    """One runtime with one kernel library, for one model. The defaults describe a runtime that follows any plan."""

    libraries: ClassVar[Mapping[str, str]] = {}  # its kernel libraries with their titles, the default first
    provisos: ClassVar[Collection[str]] = ()  # the names that `Footprint.provisos` can have
    can_measure = False  # it can run the model on this machine, and report what that took
    stop: Event | None = None  # setting it ends a measurement
    makes_schedule = False  # it chooses the steps and what they share, so no lever applies
    places_buffers_itself = False  # it has scratch, or plans of its own, which a plan must take into account

    def __init__(self, model: Model, setup: Setup) -> None:
        self.model = model
        self.setup = setup

    def __reduce__(self) -> tuple[Any, ...]:
        """A plan can be sent to another process. What the runtime has worked out is worked out again there."""
        return type(self), (self.model, self.setup)

    @classmethod
    def releases(cls, kernels: str | None) -> Mapping[str, str]:
        """The values of `Setup.release` for a kernel library, each with its title, the newest first."""
        return {}

    def as_loaded(self) -> Model:
        """The model with what only the runtime knows of it, such as its places for tensors that a plan leaves out."""
        return self.model

    def in_place_rules(self) -> Mapping[str, InPlaceRule]:
        """By operator, how its kernel lets the output lie on an input."""
        return OPERATORS

    def scratch(self) -> Mapping[str, Sequence[int]]:
        """By node, the buffers that the runtime itself fits between the planned tensors while that node runs."""
        return {}

    def own_plans(self) -> Iterator[Mapping[str, Address]]:
        """The addresses that it would use for the file as it is, in the file's order of nodes."""
        return iter(())

    def likely_state(self) -> Mapping[str, str]:
        """Outputs that look like the next run's inputs, as a value for `Options.state`."""
        return {}

    def with_state(self, graph: Graph) -> Graph:
        """The graph, whose `state` is set, with the nodes marked that can update their state where it lies."""
        return graph

    def program(self, graph: Graph, target: Target, ram: int | None, capacity: int | None) -> Program:
        """The steps to plan. Only a runtime that makes its own schedule looks at the budgets."""
        from engine.program.prepare import prepare

        return prepare(self.with_state(graph), target)

    def least_peak(self, target: Target) -> int | None:
        """No schedule has a lower peak. None if it has only one."""
        return None

    def leaner_setup(self, excess: int) -> tuple[Setup, str] | None:
        """A slower one that may save the bytes by which a budget is missed, and a note for a plan that takes it."""
        return None

    def leaner_settings(self) -> Mapping[str, Mapping[str, Any]]:
        """Options of its own that may lower its RAM, for advice to try. Each is under a title that tells the price."""
        return {}

    def setups(self) -> list[Setup]:
        """Its own, and all that `leaner_setup` can lead to."""
        return [self.setup]

    def instructions(self) -> int | None:
        """About how many one run of the file takes in an interpreter; None without a sound estimate."""
        return None

    def objection(self, option: str) -> str | None:
        """Why it cannot follow a plan made with this option, named as in `Options`; None if it can."""
        return None

    def footprint(self, placed: Placed) -> Footprint:
        """Every space of the plan. The parts of a hybrid model run one at a time, so the largest counts."""
        program, parts = placed.program, dict[str, int]()
        for space, peak in placed.peaks.items():
            memory = space.partition("/")[0] if program and program.parts else space
            if peak and not (program and memory in program.target.preset_spaces):
                name = "tensors" if memory == MAIN else memory
                parts[name] = max(peak, parts.get(name, 0))
        stored = self.model.stored
        change = stored.peak - parts.get("tensors", 0) if stored and stored.peak is not None else 0
        if program and program.state:
            parts["state"] = min(sum(each.size for each in program.state), parts.get("tensors", 0))
            parts["tensors"] = parts.get("tensors", 0) - parts["state"]
        is_hybrid = program is not None and any(step.node.dynamic for step in program.steps)
        unknown = self.model.not_counted + (program.notes if program else ())
        has_unknown_part = is_hybrid or bool(self.model.not_counted)
        as_given = sum(parts.values()) + change
        return Footprint(
            "generic", parts, as_given, unknown=unknown, has_unknown_part=has_unknown_part, is_plan_alone=True
        )

    def shared_footprint(self, models: Sequence[tuple[Runtime, Placed]]) -> Footprint:
        """The RAM for several models, each with a runtime of this kind, that take turns in one arena."""
        footprints = [runtime.footprint(placed) for runtime, placed in models]
        parts: dict[str, int] = {}
        for name, size in (part for footprint in footprints for part in footprint.parts.items()):
            parts[name] = parts.get(name, 0) + size if name in _LASTING else max(parts.get(name, 0), size)
        growth = max(footprint.as_given - footprint.total for footprint in footprints)
        return replace(
            footprints[0],
            parts=parts,
            # What another runtime needs for them together does not follow from what it needs for each.
            as_given=sum(parts.values()) + (0 if footprints[0].given_runtime else growth),
            failure=next((footprint.failure for footprint in footprints if footprint.failure), ""),
            unknown=tuple(dict.fromkeys(sentence for footprint in footprints for sentence in footprint.unknown)),
            has_unknown_part=any(footprint.has_unknown_part for footprint in footprints),
        )
