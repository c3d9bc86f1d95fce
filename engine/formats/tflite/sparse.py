"""Sparse weights, written out in full."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from engine.base.arrays import Ints
from engine.formats.tflite.file import FileTensor

_DENSE, _COMPRESSED = 0, 1
_TYPES = ("float32", "float16", "int8")
_MOST_GROWTH = 1024  # no real weights are this sparse, and a small file must not fill the memory
_MOST_LEVELS = 16


def densified(tensor: FileTensor) -> FileTensor:
    """A tensor that is not sparse, or whose description is faulty, stays as it is."""
    sparsity = tensor.rest.get("sparsity")
    if not sparsity or not tensor.data or tensor.dtype not in _TYPES or min(tensor.shape, default=0) < 1:
        return tensor
    if prod(tensor.shape) > _MOST_GROWTH * len(tensor.data):
        return tensor
    places, dtype = _places(tensor.shape, sparsity), np.dtype(tensor.dtype).newbyteorder("<")
    if places is None or len(places) * dtype.itemsize != len(tensor.data):
        return tensor
    values = np.zeros(prod(tensor.shape), dtype)
    values[places] = np.frombuffer(tensor.data, dtype)
    return tensor._replace(data=values.tobytes(), rest={**tensor.rest, "sparsity": None})


def _places(shape: tuple[int, ...], sparsity: Mapping[str, Any]) -> Ints | None:
    """Where each stored element belongs. They are the leaves of a tree with a level for each axis and block axis."""
    order, blocked, levels = (list(sparsity[key] or ()) for key in ("traversal_order", "block_map", "dim_metadata"))
    if not len(levels) == len(shape) + len(blocked) <= _MOST_LEVELS or sorted(order) != list(range(len(levels))):
        return None
    lengths, steps = list(shape), [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for inner, axis in enumerate(blocked, len(shape)):
        block = levels[order.index(inner)]["dense_size"]
        if not 0 <= axis < len(shape) or block < 1 or lengths[axis] % block:
            return None
        lengths.append(block)
        steps.append(steps[axis])
        lengths[axis] //= block
        steps[axis] *= block
    places = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        if level["format"] == _DENSE and len(places) * lengths[axis] <= prod(shape):
            places = (places[:, None] + np.arange(lengths[axis]) * steps[axis]).ravel()
            continue
        edges, indices = _vector(level["array_segments"]), _vector(level["array_indices"])
        if (
            level["format"] != _COMPRESSED
            or len(edges) != len(places) + 1
            or (edges[0], edges[-1]) != (0, len(indices))
        ):
            return None
        if (np.diff(edges) < 0).any() or ((indices < 0) | (indices >= lengths[axis])).any():
            return None
        places = places.repeat(np.diff(edges)) + indices * steps[axis]
    return places


def _vector(table: Mapping[str, Any] | None) -> Ints:
    values = table["values"] if table else None
    return np.array(() if values is None else list(values), np.int64)
