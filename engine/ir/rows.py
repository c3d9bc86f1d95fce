"""How compiled code works through its steps: one row at a time, and several steps in turn."""

from typing import NamedTuple


class RowRead(NamedTuple):
    """What a step reads of one tensor, which it takes as `rows` equal rows.

    Rows and turns are dealt out evenly to `images`. Within an image, turn i reads each row j with
    `0 <= j * spread - (i * stride - before) < window`.
    """

    tensor: str
    rows: int
    row_bytes: int
    stride: int = 1
    window: int = 1
    before: int = 0
    spread: int = 1
    images: int = 1
    table: tuple[tuple[int, int], ...] = ()  # in place of that rule, the rows `[first, stop)` of each turn
    is_elementwise: bool = False  # it reads element k of its one row before it writes element k, and never again


class RowWork(NamedTuple):
    """One step. Each row of its output takes `turns_per_row` turns, and the last of them writes it."""

    output: str
    rows: int
    row_bytes: int
    reads: tuple[RowRead, ...]
    turns_per_row: int = 1

    @property
    def turns(self) -> int:
        return self.rows * self.turns_per_row


class Overlap(NamedTuple):
    """An output that starts `distance` bytes below an input, and grows over the rows that have been read."""

    input: str
    output: str
    distance: int


class Region(NamedTuple):
    """Steps that take turns. A tensor with room for fewer rows than it has is a ring: row r lies in place r % room."""

    first: int  # the step of `work[0]`
    work: tuple[RowWork, ...]
    order: bytes  # for each turn, whose it is, as a position in `work`; a step makes its rows from the top down
    overlap: Overlap | None = None

    @property
    def last(self) -> int:
        return self.first + len(self.work) - 1
