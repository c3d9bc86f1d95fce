"""What is known about a tensor before the model runs."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, TypeProto

from engine.base.errors import InputError
from engine.ir.sizes import DTYPE_BITS

Shape = tuple[int, ...]
OpenShape = tuple[int | None, ...]

_RENAMED = {"float": "float32", "double": "float64"}
DTYPE_NAMES = {code: _RENAMED.get(name.lower(), name.lower()) for name, code in TensorProto.DataType.items()}
OBJECTS = TensorProto.STRING  # the type of whatever has no fixed size: strings, and the maps of a classical model


class ContradictionError(InputError):
    """A node cannot run on the shapes that reach it."""


class Varying(int):
    """A length that is not fixed. As a number it is the largest that the length gets.

    Lengths with the same label change together: in any run, they are all the same distance below their largest.
    """

    least: int
    label: str


def between(least: int, most: int, label: str = "") -> int:
    if least >= most:
        return int(most)
    length = Varying(most)
    length.least, length.label = max(int(least), 0), label
    return length


def least_of(length: int) -> int:
    return length.least if isinstance(length, Varying) else length


def label_of(length: int) -> str:
    return length.label if isinstance(length, Varying) else ""


def are_equal(first: int, second: int) -> bool:
    """Whether two lengths are equal in every run."""
    if isinstance(first, Varying) or isinstance(second, Varying):
        return first == second and label_of(first) == label_of(second) != ""
    return first == second


class Spread(NamedTuple):
    """How the elements of a value vary below their largest."""

    least: np.ndarray
    labels: np.ndarray  # as those of `Varying`


class Fact(NamedTuple):
    dtype: int
    shape: Shape
    constant: bool = False  # a weight, or computed from weights alone
    value: np.ndarray | None = None  # only where a shape depends on it
    spread: Spread | None = None  # with one, `value` is the largest that each element takes

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def element_range(self) -> int:
        return between(math.prod(map(least_of, self.shape)), self.elements)

    @property
    def bounded(self) -> bool:
        """Whether it may come out smaller than its shape."""
        return Varying in map(type, self.shape)

    @property
    def varies(self) -> bool:
        return self.spread is not None or self.bounded

    @property
    def exact_value(self) -> np.ndarray | None:
        return None if self.spread else self.value

    @property
    def least_value(self) -> np.ndarray | None:
        return self.spread.least if self.spread else self.value


Inputs = Sequence[Fact | None]  # None for an omitted one


def operand(inputs: Inputs, index: int) -> Fact | None:
    return inputs[index] if index < len(inputs) else None


class Outline(NamedTuple):
    """A type and a shape, as far as they are known."""

    dtype: int = TensorProto.UNDEFINED
    shape: OpenShape | None = None  # None is an unknown rank

    @property
    def fixed_shape(self) -> Shape | None:
        if self.shape is None or None in self.shape:
            return None
        return tuple(length for length in self.shape if length is not None)

    @property
    def complete(self) -> bool:
        return bool(self.dtype) and self.fixed_shape is not None

    def admits(self, shape: OpenShape) -> bool:
        if self.shape is None:
            return True
        return len(shape) == len(self.shape) and all(
            None in (ours, theirs) or ours == theirs for ours, theirs in zip(self.shape, shape, strict=True)
        )

    def filled_from(self, other: "Outline") -> "Outline":
        """With what it leaves open taken from the other outline, unless the two disagree."""
        shape = self.shape
        if other.shape is not None and self.admits(other.shape):
            known = shape or other.shape
            shape = tuple(theirs if ours is None else ours for ours, theirs in zip(known, other.shape, strict=True))
        return Outline(self.dtype or other.dtype, shape)


def outline_of(tensor: str, kind: TypeProto | None, dims: Mapping[str, int] | None = None) -> Outline:
    """With `dims`, the type is a declaration: its names stand for those lengths, and a negative length is open."""
    form = None if kind is None else kind.WhichOneof("value")
    if kind is None or form is None:
        return Outline()
    if form == "map_type" or kind.sequence_type.elem_type.HasField("map_type"):
        return Outline(OBJECTS, () if form == "map_type" else (None,))
    if form != "tensor_type":
        what = form.removesuffix("_type").replace("_", " ")
        raise InputError(f"{tensor!r} is of type {what}, whose memory is not fixed; only tensors can be planned")
    if not kind.tensor_type.HasField("shape"):
        return Outline(kind.tensor_type.elem_type)
    lengths = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in kind.tensor_type.shape.dim]
    return Outline(kind.tensor_type.elem_type, tuple(_length(length, dims) for length in lengths))


def _length(length: int | str, dims: Mapping[str, int] | None) -> int | None:
    if isinstance(length, int):
        return length if dims is None or length >= 0 else None
    return dims.get(length) if dims else None


def require_plannable(tensor: str, dtype: int, allows_objects: bool = False) -> None:
    if dtype == OBJECTS and allows_objects:
        return
    if dtype == OBJECTS:
        raise InputError(f"tensor {tensor!r} holds strings, whose memory is not fixed, so it cannot be planned")
    if not dtype:
        raise InputError(f"tensor {tensor!r} has no element type, and none can be inferred; declare it in the model")
    if DTYPE_NAMES.get(dtype) not in DTYPE_BITS:
        raise InputError(f"tensor {tensor!r} has element type {DTYPE_NAMES.get(dtype, dtype)}, which is not supported")


def format_shape(shape: OpenShape | None) -> str:
    """As users give it, with `?` for an open length."""
    if shape is None:
        return "unknown rank"
    return "x".join("?" if length is None else str(length) for length in shape) or "scalar"
