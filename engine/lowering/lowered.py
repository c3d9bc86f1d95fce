"""What lowering gives: a problem per space, and the way back from its buffers to the user's tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from engine.base.arrays import Ints
from engine.packing.problem import Problem

if TYPE_CHECKING:
    from engine.ir.store import VariableStore

# A buffer can be of several kinds. They are listed in this order, and the first one gives it its colour.
KINDS = (
    "guard",
    "variable",
    "constant",
    "atomic",
    "continuous",
    "virtual",
    "ring",
    "overlapping",
    "rest",
    "zero-copy",
    "input",
    "output",
    "state",
    "workspace",
    "activation",
)


class Home(NamedTuple):
    """Where a tensor lies: in which buffer of which space, and how far from that buffer's first byte."""

    space: str
    buffer: int
    shift: int


@dataclass(frozen=True, eq=False)
class Space:
    """One memory. The sequences run parallel to the problem's buffers."""

    problem: Problem
    stored: Ints  # sizes before alignment
    kinds: Sequence[tuple[str, ...]]
    tensors: Sequence[tuple[str, ...]]  # a buffer's id is its first tensor, which starts at its first byte
    labels: Sequence[str] = ("",)  # the names of `problem.label`'s numbers
    laid_out: int | None = None  # for weights and variables, whose offsets are fixed here: the size of the space


class Clean(NamedTuple):
    """A range that a step zeroes. It starts at a tensor."""

    step: int
    tensor: str
    size: int


@dataclass(frozen=True, eq=False)
class Lowered:
    spaces: Mapping[str, Space]  # `main` is first, and always present
    homes: Mapping[str, Home]  # every tensor and workspace that has an address
    cleans: tuple[Clean, ...] = ()
    store: "VariableStore | None" = None  # with this graph's variables added
    notes: tuple[str, ...] = ()  # what the user of any plan for it must know
