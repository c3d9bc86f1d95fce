"""How many bytes of a space are in use at each step of the listed order."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.base.arrays import UNSET, Bools, Ints
from engine.packing.kernels.coverage import Coverage
from engine.packing.lives import held_spans
from engine.planning.spaces import SpacePlan


class Rectangles(NamedTuple):
    """Rectangles of steps `[lower, upper)` by addresses `[start, stop)`. A buffer without gaps is one rectangle."""

    buffer: Ints
    lower: Ints
    upper: Ints
    start: Ints
    stop: Ints

    def where(self, chosen: Bools | Ints) -> "Rectangles":
        return Rectangles(*(column[chosen] for column in self))

    def at(self, step: int) -> "Rectangles":
        return self.where((self.lower <= step) & (step < self.upper))


@dataclass(frozen=True, eq=False)
class Usage:
    """A staircase: `used[i]` bytes are held from `steps[i]` until `steps[i + 1]`. The last entry is 0."""

    steps: Ints
    used: Ints

    def at(self, step: int) -> int:
        return int(self.at_each(np.array([step]))[0])

    def at_each(self, steps: Ints) -> Ints:
        return self.used[np.searchsorted(self.steps, steps, side="right") - 1]


def offsets_of(plan: SpacePlan) -> Ints:
    """UNSET for the buffers that a plan from elsewhere leaves out."""
    offsets = plan.offsets.copy()
    offsets[list(plan.unplaced)] = UNSET
    return offsets


def rectangles_of(plan: SpacePlan) -> Rectangles:
    """The bytes that each buffer holds, and when. Empty buffers, and those without an offset, hold none."""
    spans = held_spans(plan.space.problem)
    offset = offsets_of(plan)[spans.buffer]
    start = offset + spans.start
    return Rectangles(spans.buffer, spans.lower, spans.upper, start, start + spans.size).where(offset >= 0)


def runs(held: Rectangles, label: Ints) -> dict[int, Rectangles]:
    """The rectangles that exist together, by batch label. Unlabelled ones belong to every run."""
    labels = label[held.buffer]
    present = np.unique(labels[labels > 0]).tolist() or [0]
    return {number: held.where((labels == 0) | (labels == number)) for number in present}


def usage_of(held: Rectangles, label: Ints) -> Usage:
    """The bytes held at each step, in the batch that holds most. Bytes that two buffers share count once."""
    steps = np.unique(np.concatenate([[0], held.lower, held.upper]))
    used = np.zeros_like(steps)
    for run in runs(held, label).values():
        np.maximum(used, _bytes_at(run, steps), out=used)
    return Usage(steps, used)


def covered(start: Ints, stop: Ints) -> int:
    """The number of bytes in the union of the ranges `[start, stop)`."""
    order = np.argsort(start)
    reached = np.maximum.accumulate(np.concatenate([[0], stop[order]]))
    return int((reached[1:] - np.maximum(reached[:-1], start[order])).clip(min=0).sum())


def _bytes_at(held: Rectangles, steps: Ints) -> Ints:
    count = len(held.buffer)
    edges, ranks = np.unique(np.concatenate([held.start, held.stop]), return_inverse=True)
    times = np.concatenate([held.lower, held.upper])
    order = np.argsort(times)
    which, change = order % max(count, 1), np.where(order < count, 1, -1)
    after = np.append(0, Coverage(np.diff(edges)).after_each(ranks[which], ranks[count + which], change))
    return after[np.searchsorted(times[order], steps, side="right")]
