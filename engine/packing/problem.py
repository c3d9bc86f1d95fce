"""What strategies take and give. Sizes, offsets and steps are 64-bit; lives are half-open, `[lower, upper)`."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import UNSET, Bools, Gap, Ints

LAST_TIER = 9  # blocks of this tier end the arena, and `priority` does not count them


class Clocks(NamedTuple):
    """Lives on several streams, as two (buffers x streams) arrays of steps.

    Buffer a may hand its bytes to b exactly when `(done[a] <= seen[b]).all()`. On one stream `done` would be `upper`
    and `seen` would be `lower`. The listed order is one legal run, so a hand-over implies `upper[a] <= lower[b]`.
    """

    seen: NDArray[np.int32]  # every step of that stream below this one has ended before the buffer is first written
    done: NDArray[np.int32]  # one past the last step of that stream that touches the buffer; 0 if none does


class BlockPolicy(NamedTuple):
    """Per buffer, the extra rules that only the block strategies follow."""

    request: Ints  # the size that picks a size class
    stream: Ints  # the stream that first writes it
    opened: Ints  # the step that asks for its block; `lower`, unless it takes no used block
    end: Ints  # the last step of its life under these rules, at least `upper` - 1
    release: Ints  # orders the buffers that one step frees
    tier: Ints  # blocks are laid out by rising tier; above 0, a buffer opens a block of its own
    takes: Bools  # may move into a used block
    gives: Bools  # its block may be reused after it


@dataclass(frozen=True, eq=False)
class Problem:
    """The buffers of one memory space, one array entry each.

    Two buffers conflict, and may share no byte, unless one may hand its bytes to the other (by `clocks`, or else by
    their lives less their gaps) or they carry different non-zero labels. Members of one group never conflict where
    they overlap, and neither do pinned buffers. A buffer of size 0 conflicts with nothing, and sits at offset 0
    unless a pin or its group says otherwise. The peak is the greatest offset + size.
    """

    ids: Sequence[str]
    size: Ints
    lower: Ints
    upper: Ints  # above `lower`
    alignment: Ints  # of the offset; it divides `shift`, and need not divide `size` or be a power of two
    group: Ints  # numbered from 0 without holes; a buffer on its own is a group of one
    shift: Ints  # its offset less that of its group; the least in each group is 0
    pin: Ints  # its fixed offset, or UNSET; a group is pinned whole or not at all
    hint: Ints  # a suggested offset, or UNSET
    label: Ints  # buffers with different non-zero labels never exist in the same run
    gaps: Mapping[int, tuple[Gap, ...]] = field(default_factory=dict)  # sorted, disjoint; never beside `clocks`
    clocks: Clocks | None = None  # None on one stream
    policy: BlockPolicy | None = None  # None where every buffer is ordinary

    def __len__(self) -> int:
        return len(self.size)

    def peak(self, offsets: Ints) -> int:
        return int((offsets + self.size)[self.size > 0].max(initial=0))


def plain_problem(lower: Sequence[int] | Ints, upper: Sequence[int] | Ints, size: Sequence[int] | Ints) -> Problem:
    """Plain intervals; `dataclasses.replace` adds the rest."""
    count = len(size)
    return Problem(
        ids=[str(index) for index in range(count)],
        size=np.asarray(size, dtype=np.int64),
        lower=np.asarray(lower, dtype=np.int64),
        upper=np.asarray(upper, dtype=np.int64),
        alignment=np.ones(count, dtype=np.int64),
        group=np.arange(count, dtype=np.int64),
        shift=np.zeros(count, dtype=np.int64),
        pin=np.full(count, UNSET, dtype=np.int64),
        hint=np.full(count, UNSET, dtype=np.int64),
        label=np.zeros(count, dtype=np.int64),
    )


@dataclass(frozen=True, eq=False)
class Blocks:
    """How a block strategy shared the arena. Arrays have one entry per block, except `of_buffer`."""

    strategy: str  # binary or max
    classes: tuple[int, ...]
    of_buffer: Ints  # UNSET for a buffer without a block
    size_class: Ints
    offset: Ints
    size: Ints
    parent: Ints  # the block that it nests in, or UNSET
    cursors: Mapping[str, int]  # the figure that `priority` compares, for each block strategy that ran


@dataclass(frozen=True, eq=False)
class Solution:
    offsets: Ints
    lower_bound: int = 0  # a proof found on the way: no plan has a lower peak
    blocks: Blocks | None = None


@dataclass(frozen=True)
class SearchLimits:
    """How long a strategy may search, and whom it tells. The quick methods finish whatever these say."""

    capacity: int | None = None  # the long search stops at the first plan that fits
    tolerance: float = 0  # or at the first that is no further above the bound, as a fraction of it
    deadline: float | None = None  # on time.monotonic(); without one the search ends by counting its work
    seed: int = 0
    effort: float = 1.0  # scales the amount of work
    lower_bound: int = 0  # already proved for this problem
    stop: threading.Event = field(default_factory=threading.Event)  # once set, return the best plan so far
    on_improved: Callable[[Solution], None] = lambda solution: None  # called with each better plan


Strategy = Callable[[Problem, SearchLimits], Solution]
