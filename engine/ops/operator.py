"""An operator with its tensors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.ir.sizes import raw_size
from engine.ops.shapes import Shape as Shape
from engine.ops.window import Window


class Quantization(NamedTuple):
    """A stored integer q stands for `scale * (q - zero_point)`."""

    scale: tuple[float, ...]  # one, or one for each index along `axis`
    zero_point: tuple[int, ...]
    axis: int = 0


@dataclass(frozen=True, eq=False)
class Operand:
    """A tensor. Two of one name hold the same bytes, perhaps under another shape."""

    name: str
    shape: Shape
    dtype: str
    quantization: Quantization | None = None
    data: bytes | memoryview | None = field(default=None, repr=False)  # a constant's bytes, as the file has them
    is_variable: bool = False  # it keeps its value from run to run
    is_packed: bool = False  # its data is not a whole number of bytes for each element: sparse, narrow or elsewhere

    @property
    def is_constant(self) -> bool:
        return self.data is not None and not self.is_variable

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def size(self) -> int:
        return raw_size(self.shape, self.dtype)

    @property
    def scale(self) -> float:
        """The first, where there are several; 0 if it is not quantised."""
        return self.quantization.scale[0] if self.quantization else 0.0

    @property
    def zero_point(self) -> int:
        return self.quantization.zero_point[0] if self.quantization and self.quantization.zero_point else 0

    @cached_property
    def values(self) -> NDArray[Any] | None:
        """A constant's elements, as a view of its data."""
        if self.data is None or self.is_packed:
            return None
        return np.frombuffer(self.data, np.dtype(self.dtype).newbyteorder("<")).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Operator:
    """What one node computes. Kinds and options go by the names that TensorFlow Lite's schema gives them."""

    name: str
    kind: str
    inputs: tuple[Operand | None, ...]  # None for one that is not connected
    outputs: tuple[Operand, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    activation: str = "NONE"  # applied to its result: RELU, RELU6 and so on
    windows: tuple[Window, ...] = ()  # of a convolution or a pool: along the rows, and along the columns
    intermediates: tuple[Operand, ...] = ()  # they only give the quantisation of values inside it
    is_custom: bool = False

    @property
    def output(self) -> Operand:
        return self.outputs[0]

    @cached_property
    def shapes(self) -> Mapping[int, Shape]:
        """Of the inputs that are connected, by position."""
        return {position: operand.shape for position, operand in enumerate(self.inputs) if operand}

    @property
    def multiplications(self) -> int:
        """Those of convolutions and matrix products, beside which the other operators hardly count."""
        shapes = self.shapes
        if self.is_custom or not self.outputs or 1 not in shapes:
            return 0
        if self.kind in ("CONV_2D", "FULLY_CONNECTED"):
            return self.output.count * prod(shapes[1][1:])
        if self.kind == "DEPTHWISE_CONV_2D":
            return self.output.count * prod(shapes[1][:-1])
        if self.kind == "TRANSPOSE_CONV" and 2 in shapes:
            return prod(shapes[2]) * prod(shapes[1][:-1])
        if self.kind == "BATCH_MATMUL" and len(shapes.get(0, ())) > 1:
            return self.output.count * shapes[0][-2 if self.options.get("adj_x") else -1]
        return 0

    def input(self, position: int) -> Operand | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def integers(self, position: int) -> list[int] | None:
        """The elements of an input that is a constant of int32 or int64, such as a shape or a list of axes."""
        operand = self.input(position)
        if not (operand and operand.is_constant and operand.dtype in ("int32", "int64")) or operand.values is None:
            return None
        return operand.values.ravel().tolist()


class Network(NamedTuple):
    """Operators in the order in which they run."""

    operators: tuple[Operator, ...]
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
