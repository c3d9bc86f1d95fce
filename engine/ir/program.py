"""A graph made ready for planning: sizes resolved, helper nodes inserted, subgraphs unrolled into one list of steps.

It is the common input of lowering and of the checker, so it holds no lifetimes, aliases or addresses.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from engine.ir.rows import Region
from engine.ir.spaces import MAIN
from engine.ir.target import Target

if TYPE_CHECKING:  # a buffer list has no graph, and need not wait for msgspec to load
    from engine.ir.graph import Graph, Node, Subgraph, Tensor

CLEAN_OP = "AtomicAddrClean"


class Value(NamedTuple):
    """A tensor or a workspace with its sizes known."""

    name: str
    size: int  # stored
    raw_size: int
    shape: tuple[int, ...] | None
    spec: Tensor


class Step(NamedTuple):
    """One node, or one boundary of a control node: `enter`, then `begin` and `end` per subgraph, then `exit`."""

    name: str
    op: str
    role: Literal["kernel", "enter", "begin", "end", "exit"]
    node: Node
    stream: int
    lane: int  # a sequence of steps that run one after another: a stream, or a subgraph's own use of another stream
    waits: tuple[int, ...]  # earlier steps that have ended when this one starts, by data or control edge
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    workspaces: tuple[str, ...] = ()
    batch: str | None = None
    scope: str = ""  # the subgraph that it stands in; empty at the top level
    subgraph: Subgraph | None = None  # of a `begin` or an `end`

    @property
    def atomic(self) -> tuple[str, ...]:
        """The outputs and workspaces that must hold zeros when it starts."""
        zeroing = self.node.zeroing
        return (*zeroing.atomic_outputs, *(self.workspaces[index] for index in sorted(set(zeroing.atomic_workspaces))))


# Aliased: the graph itself gives both one address. In place: the old value is no longer needed when the new one is
# written, or its writer can update it. Copied: the new value lies apart, and the caller copies it after the run.
StateUpdate = Literal["aliased", "in place", "copied"]


class State(NamedTuple):
    """An output that is an input of the next run. The input's place is shared with nothing else."""

    output: str
    input: str
    size: int  # of that place: the larger stored size of the two
    update: StateUpdate

    @property
    def is_copied(self) -> bool:
        return self.update == "copied"


@dataclass(frozen=True, eq=False)
class Program:
    graph: Graph
    target: Target
    values: dict[str, Value]
    steps: tuple[Step, ...]
    step_of: dict[str, int]  # by step name; a control node's own name is its `enter`
    exit_of: dict[int, int]  # from a control node's `enter` to its `exit`
    producer: dict[str, int]  # absent for graph inputs and for what the model file or the store holds
    lanes: int
    inputs: tuple[str, ...]  # of the graph, and of each static part of a hybrid model
    outputs: tuple[str, ...]
    parts: tuple[str, ...] = ()  # the static parts of a hybrid model; each is a node, a subgraph and a space suffix
    staged: Mapping[str, str] = field(default_factory=dict)  # a broadcast's working copy of a variable -> that variable
    notes: tuple[str, ...] = ()  # sentences on memory that no plan of it counts
    state: tuple[State, ...] = ()
    regions: tuple[Region, ...] = ()  # only compiled code has any, and there they cover every step but the first

    def is_preset(self, tensor: str) -> bool:
        """Whether it lies in on-chip memory that another compiler lays out."""
        return (self.values[tensor].spec.space or "").partition("/")[0] in self.target.preset_spaces

    @cached_property
    def loops(self) -> list[tuple[int, int]]:
        """The first and last step of each loop, whether it is a subgraph or closed by a back edge."""
        nested = [(enter, leave) for enter, leave in self.exit_of.items() if self.steps[enter].node.flow.loop]
        merges = enumerate(step.node.flow.next_iteration for step in self.steps)
        return nested + [(index, self.producer.get(back, index)) for index, back in merges if back]

    @cached_property
    def loops_around(self) -> list[tuple[tuple[int, int], ...]]:
        """For each step, the loops that it stands in."""
        around: list[tuple[tuple[int, int], ...]] = [()] * len(self.steps)
        for start, stop in self.loops:
            for step in range(start, stop + 1):
                around[step] += ((start, stop),)
        return around


def is_arena(space: str) -> bool:
    """Whether a space is `main`, or the `main` of one static part of a hybrid model."""
    return space.partition("/")[0] == MAIN
