"""About how many bytes a value keeps alive. What several values share, such as a model's file, counts once."""

import gc
import mmap
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FrameType, FunctionType, ModuleType

import numpy as np

from engine import Model, Plan
from workbench.dashboard.indexes.plan_index import PlanIndex

Weight = Mapping[int, int]  # bytes, by the identity of each part

# Walking a large plan would take longer than making it, so these stand for what tracemalloc showed, rounded up.
_LEAST_BYTES = 2**17
_MODEL_BYTES_PER_BUFFER, _MODEL_BYTES_PER_TENSOR = 150, 3000
_PLAN_BYTES_PER_BUFFER, _PLAN_BYTES_PER_STEP = 200, 2000
_INDEX_BYTES_PER_BUFFER, _INDEX_BYTES_PER_STEP = 500, 3000  # once pages have asked for its tables
_MOST_RESIDENT = 2**24  # of a mapped file, whose weights are not read
_DISK_PER_MEMORY = 32  # it also holds disk, of which there is this much more
_LEAST_PART = 2**12  # smaller objects are not told apart
_NOT_OWNED = (type, ModuleType, CodeType, FrameType, threading.Thread)


def total(weights: Iterable[Weight]) -> int:
    parts: dict[int, int] = {}
    for weight in weights:
        parts |= weight
    return sum(parts.values())


def weight_of(value: object) -> Weight:
    parts, seen, pending = {id(value): 0}, set[int](), [value]
    while pending:
        part = pending.pop()
        if id(part) not in seen and not isinstance(part, _NOT_OWNED):
            seen.add(id(part))
            size = _own_bytes(part)
            # Plans that differ only in their budgets share their offsets.
            owner = part.spaces if isinstance(part, Plan) else part if size >= _LEAST_PART else value
            parts[id(owner)] = size + (parts[id(value)] if owner is value else 0)
            pending += _held_by(part)
    return parts


def _own_bytes(part: object) -> int:
    if isinstance(part, Model):
        tensors, buffers = (len(getattr(part.content, name, ())) for name in ("tensors", "ids"))
        return _LEAST_BYTES + tensors * _MODEL_BYTES_PER_TENSOR + buffers * _MODEL_BYTES_PER_BUFFER
    if isinstance(part, Plan):
        steps = len(part.program.steps) if part.program else 0
        return _LEAST_BYTES + len(part.homes) * _PLAN_BYTES_PER_BUFFER + steps * _PLAN_BYTES_PER_STEP
    if isinstance(part, PlanIndex):
        return _LEAST_BYTES + part.buffer_count * _INDEX_BYTES_PER_BUFFER + len(part.steps) * _INDEX_BYTES_PER_STEP
    if isinstance(part, mmap.mmap):
        return max(min(len(part), _MOST_RESIDENT), len(part) // _DISK_PER_MEMORY)
    return sys.getsizeof(part)


def _held_by(part: object) -> Iterator[object]:
    if isinstance(part, Model):
        yield from (part.source.content, part.given)
    elif isinstance(part, Plan):
        yield part.model
    elif isinstance(part, PlanIndex):
        yield part.plan
    elif isinstance(part, FunctionType):  # without its module's globals
        yield part.__closure__
    else:
        yield from gc.get_referents(part)
        yield part.base if isinstance(part, np.ndarray) else None  # what an array is a view of
