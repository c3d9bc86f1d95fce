"""What lies next to a buffer in time, and next to a step in the graph."""

from typing import NamedTuple

import numpy as np

from engine.facade import Excerpt, covered
from workbench.dashboard.indexes.plan_index import PlanIndex

Vertex = int | str  # a step or a tensor

_NEAREST_EXAMINED = 200


def neighbours_in_time(excerpt: Excerpt, buffer: int, after: bool) -> list[int]:
    """The buffers that last held any of this one's bytes before it, or that first hold any after it."""
    held, labels = excerpt.rectangles, excerpt.space.label
    lower, upper, start, stop = excerpt.space.extent(buffer)
    distance = held.lower - upper if after else lower - held.upper
    same_run = np.isin(labels[held.buffer], (0, labels[buffer])) | (labels[buffer] == 0)
    sharing = np.flatnonzero((held.start < stop) & (held.stop > start) & (distance >= 0) & same_run)
    nearest = held.where(sharing[np.argsort(distance[sharing], kind="stable")[:_NEAREST_EXAMINED]])
    starts, stops = nearest.start.clip(start, stop), nearest.stop.clip(start, stop)
    found: list[int] = []
    reached = 0
    for count, other in enumerate(nearest.buffer.tolist(), start=1):
        if (now := covered(starts[:count], stops[:count])) > reached and other not in found:
            found.append(other)
        if (reached := now) == stop - start:
            break
    return found


class Surroundings(NamedTuple):
    rows: list[list[Vertex]]  # producers, inputs, the step itself, outputs, readers; empty rows are left out
    edges: list[tuple[Vertex, Vertex]]
    left_out: int


def surroundings(index: PlanIndex, excerpt: Excerpt, number: int, per_row: int) -> Surroundings:
    """The graph around one step. Where a row is too short for all, tensors of the excerpt come first."""
    step, producer = index.steps[number], index.plan.program.producer if index.plan.program else {}

    def ranked(tensors: tuple[str, ...]) -> list[str]:
        return sorted(filter(None, dict.fromkeys(tensors)), key=lambda tensor: excerpt.buffer_of(tensor) is None)

    inputs, outputs = ranked(step.inputs), [tensor for tensor in ranked(step.outputs) if tensor not in step.inputs]
    above = [(producer[tensor], tensor) for tensor in inputs[:per_row] if producer.get(tensor, number) < number]
    below = [(tensor, reader) for tensor in outputs[:per_row] for reader in index.readers.get(tensor, ())]
    below = [(tensor, reader) for tensor, reader in below if reader > number]
    full: list[list[Vertex]] = [
        list(dict.fromkeys(source for source, _ in above)),
        list(inputs),
        [number],
        list(outputs),
        list(dict.fromkeys(reader for _, reader in below)),
    ]
    rows = [row[:per_row] for row in full if row]
    kept = {vertex for row in rows for vertex in row}
    edges: list[tuple[Vertex, Vertex]] = [
        *above,
        *((tensor, number) for tensor in inputs),
        *((number, tensor) for tensor in outputs),
        *below,
    ]
    return Surroundings(rows, [edge for edge in edges if kept.issuperset(edge)], sum(map(len, full)) - len(kept))
