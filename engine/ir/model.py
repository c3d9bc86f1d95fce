"""What reading a file gives: a graph or a list of buffers, and whatever else the file says."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from engine.base.arrays import Gap, Ints
from engine.ir.fault import Fault
from engine.ir.source import Source

if TYPE_CHECKING:  # a buffer list need not wait for msgspec to load
    from engine.ir.ends import Ends
    from engine.ir.graph import Graph


class Address(NamedTuple):
    space: str
    offset: int


@dataclass(frozen=True)
class Sizes:
    """What the user says about sizes that the file leaves open."""

    dims: Mapping[str, int] = field(default_factory=dict)  # the length of each named dimension
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # whole shapes of inputs
    bounds: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # the largest shapes of tensors

    @property
    def first_given(self) -> str:
        """The name of the first field that says anything, or "" if none does."""
        return next((name for name, entries in vars(self).items() if entries), "")


class Dimension(NamedTuple):
    """A named dimension of a model's inputs."""

    name: str
    link: str | None = None  # arithmetic on the others that probably gives it
    limit: int | None = None  # the most that the graph allows
    limit_cause: str = ""


@dataclass(frozen=True, eq=False)
class BufferList:
    """Buffers with their lives given outright, one array entry each."""

    ids: Sequence[str]
    lower: Ints
    upper: Ints
    size: Ints
    alignment: Ints
    offset: Ints  # UNSET where the buffer is free to move
    hint: Ints
    space: Sequence[str]
    gaps: Mapping[int, tuple[Gap, ...]]


@dataclass(frozen=True)
class StoredPlan:
    """The offsets that another tool left in the file."""

    addresses: Mapping[str, Address]  # by tensor; aliases follow from the graph and may be left out
    peak: int | None = None  # the size of its arena
    notes: tuple[str, ...] = ()  # what a reader of its figures or faults should know
    deliberate_overlaps: frozenset[str] = frozenset()  # tensors that its maker overlaps with each other on purpose
    faults: tuple[Fault, ...] = ()  # in what the file stores beside the offsets, which only its reader can judge
    caveat: str = ""  # why the gap between its peak and a new plan's is not all a saving
    is_peak_declared: bool = True  # or else `peak` is only as far as its offsets reach
    part_peaks: Mapping[str, int] = field(default_factory=dict)  # as declared, by the last node of each static part


@dataclass(frozen=True, eq=False)
class Model:
    """A file that has been read and is ready to plan."""

    source: Source
    format: str
    content: Graph | BufferList
    sizes: Sizes = field(default_factory=Sizes)
    stored: StoredPlan | None = None
    not_counted: tuple[str, ...] = ()  # sentences on memory that the file does not describe
    notes: tuple[str, ...] = ()  # what else a reader of any of its plans should know
    stale_plan: str = ""  # why the plan that the file holds does not apply
    as_written: Graph | None = None  # the graph before the runtime fused some of its nodes
    formulas: Mapping[str, int | str] = field(default_factory=dict)  # the dimensions as given, with their arithmetic
    unloadable: str = ""  # why the firmware that it came with cannot load it, whatever the arena
    ends: Ends | None = None  # its inputs and outputs, once the user has asked for integers there
    given: Model | None = None  # the file as it came, where that has changed them

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def path(self) -> Path | None:
        """None for a model that was given in memory."""
        return self.source.path

    @property
    def overlaps_on_purpose(self) -> bool:
        """Whether its stored plan rests on sharing that the graph does not show."""
        return bool(self.stored and self.stored.deliberate_overlaps)


class Reading(NamedTuple):
    """What a format's `read(source, sizes)` returns."""

    content: Graph | BufferList
    stored: StoredPlan | None = None
    not_counted: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    stale_plan: str = ""
