"""A layer is an operator as compiled code runs it: calls of kernels that make one row of its output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

from numpy.typing import NDArray

from engine.ir.rows import RowRead, RowWork
from engine.ops.operator import Operand, Operator, Shape
from engine.ops.reach import Reach

# By element type, how the name of a kernel for it ends.
SUFFIXES = {"int8": "i8", "uint8": "u8", "int16": "i16", "int32": "i32", "int64": "i64", "float32": "f32", "bool": "u8"}


class UnsupportedError(Exception):
    """An operator cannot be compiled. The message is a clause, such as "its filter is not constant"."""


class Read(NamedTuple):
    """A tensor that a kernel gets as `rows`. With the defaults it is one row, which every turn reads."""

    tensor: Operand
    rows: int = 1
    reach: Reach | None = None  # the rows that each turn reads, counted within one image; None is all
    images: int = 1  # the batch: rows and turns are dealt out evenly to this many
    table: Sequence[tuple[int, int]] = ()  # in place of a reach, the rows `[first, stop)` of each turn; they only rise
    is_elementwise: bool = False  # turn r reads only row r, and element k of it before it writes element k


class Scratch(NamedTuple):
    """A pointer into the layer's working memory, which keeps its bytes from the layer's first turn to its last."""

    dtype: str
    offset: int = 0


class TurnScratch(NamedTuple):
    """A pointer into working memory that keeps its bytes for one turn, so that the layers of a region share it."""

    dtype: str
    offset: int = 0


class Routine(NamedTuple):
    """A function in assembly, of the C type `loop`."""

    name: str  # the generator adds a number
    comment: str
    lines: tuple[str, ...]
    size: int  # bytes
    instructions: int  # that one call executes


class State(NamedTuple):
    """A pointer to a variable, which the kernel may read and change."""

    tensor: Operand


# An array lies in flash, a string names a C function among the kernels, and None is NULL.
Argument = Read | Scratch | TurnScratch | State | Routine | NDArray[Any] | str | None


class Call(NamedTuple):
    """Becomes `kernel(&settings, turn, arguments..., row of the output)`."""

    kernel: str
    settings: Mapping[str, Any]  # by field of its struct: a number, a sequence, or a mapping for an inner struct
    arguments: tuple[Argument, ...]
    instructions: int | None = None  # of an average turn, where they have been counted


@dataclass(frozen=True, eq=False)
class FastForm:
    """Other calls that make a layer's rows from the same rows of its inputs, with the same results.

    A plan needs only their scratch, so weights are laid out and shortcuts are proved only when code is written.
    """

    make_calls: Callable[[], Sequence[Call]]
    turn_scratch: int = 0  # bytes
    scratch: int = 0  # if it needs more than the layer's own
    make_short_calls: Callable[[], Sequence[Call]] | None = None  # a little slower, for where flash is short

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        return tuple(self.make_calls())


@dataclass(frozen=True, eq=False)
class Layer:
    operator: Operator
    output: Operand
    rows: int
    calls: tuple[Call, ...]  # each turn makes all of them
    turns_per_row: int = 1  # above 1, it gathers in its scratch, and writes the row only in the last of these turns
    scratch: int = 0  # bytes
    fast: FastForm | None = None

    def __post_init__(self) -> None:
        for tensor, rows in ((self.output, self.rows), *((read.tensor, read.rows) for read in self.reads)):
            require(tensor.dtype in SUFFIXES, f"it works on {tensor.dtype}")
            require(rows > 0 and tensor.count > 0, f"its tensor {tensor.name!r} is empty")
            require(not tensor.count % rows and not tensor.is_packed, f"its tensor {tensor.name!r} has no plain rows")

    @property
    def turn_scratch(self) -> int:
        return self.fast.turn_scratch if self.fast else 0

    @cached_property
    def reads(self) -> list[Read]:
        return [each for call in self.calls for each in call.arguments if isinstance(each, Read)]

    @cached_property
    def states(self) -> list[Operand]:
        """The variables that it changes."""
        passed = [each.tensor for call in self.calls for each in call.arguments if isinstance(each, State)]
        return [*passed, self.output] if self.output.is_variable else passed

    @cached_property
    def work(self) -> RowWork:
        reads = tuple(self._row_read(read) for read in self.reads if not read.tensor.is_constant)
        return RowWork(self.output.name, self.rows, self.output.size // self.rows, reads, self.turns_per_row)

    def _row_read(self, read: Read) -> RowRead:
        tensor, turns = read.tensor, self.rows * self.turns_per_row
        _, stride, window, before, spread = read.reach or Reach(0, 1, read.rows + turns, turns)
        # A compiler may reorder a load and a store of different types.
        is_elementwise = read.is_elementwise and (tensor.dtype, tensor.size) == (self.output.dtype, self.output.size)
        rule = stride, window, before, spread, read.images, tuple(read.table), is_elementwise
        return RowRead(tensor.name, read.rows, tensor.size // read.rows, *rule)


Builder = Callable[[Operator], Sequence[Layer]]


def require(condition: object, cause: str) -> None:
    if not condition:
        raise UnsupportedError(cause)


def connected(operator: Operator, position: int) -> Operand:
    operand = operator.input(position)
    if operand is None:
        raise UnsupportedError(f"its input {position} is missing")
    return operand


def constant(operator: Operator, position: int, what: str) -> NDArray[Any]:
    """The values of an input that must be known when compiling."""
    operand = connected(operator, position)
    require(operand.is_constant, f"its {what} is not constant")
    if operand.values is None:
        raise UnsupportedError(f"its {what} is sparse, packed or kept in another file")
    return operand.values


def row_axis(shape: Shape) -> int:
    """The axis along which a tensor is cut into rows. Layers that agree on it can pass rows through a ring.

    It is the first after the batch that is longer than 1, so a sound of shape [1, 1, time, channels] is cut by time.
    The last axis is never cut, and so a vector has the axis -1.
    """
    return next((axis for axis in range(1, len(shape) - 1) if shape[axis] > 1), 0 if len(shape) > 1 else -1)


def row_count(shape: Shape) -> int:
    return prod(shape[: row_axis(shape) + 1])


def row_for_row(tensor: Operand, rows: int, *, is_elementwise: bool = False) -> Read:
    """Turn r reads row r."""
    return Read(tensor, rows, Reach(0), is_elementwise=is_elementwise)
