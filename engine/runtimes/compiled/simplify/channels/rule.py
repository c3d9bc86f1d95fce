"""What dropping channels asks of an operator. One without a rule reads all channels, and makes all."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from engine.base.arrays import Ints
from engine.base.names import Names
from engine.ops.operator import Operand, Operator
from engine.runtimes.compiled.simplify.channels.intervals import Interval, Mask
from engine.runtimes.compiled.simplify.uses import holding


class Tensors:
    """Those that an operator with a rule makes, by name."""

    def __init__(self) -> None:
        self.written: dict[str, Operand] = {}
        self.intervals: dict[str, Interval] = {}

    def is_as_written(self, operand: Operand) -> bool:
        """A view may have another last axis."""
        return channels_of(self.written.get(operand.name, operand)) == channels_of(operand)

    def interval(self, operand: Operand) -> Interval:
        """Of any int8 tensor."""
        if operand.is_constant and operand.values is not None:
            values = operand.values.reshape(-1, channels_of(operand))
            return Interval.around(values.min(axis=0), values.max(axis=0))
        if operand.name in self.intervals and self.is_as_written(operand):
            return self.intervals[operand.name]
        return Interval.of_int8(channels_of(operand))


@dataclass(frozen=True)
class Choices:
    """By the name of a tensor."""

    narrower: Mapping[str, Ints]  # the channels that stay, where some go
    needed: Mapping[str, Mask]  # those on which the model's outputs depend; the others may hold anything

    def kept(self, tensor: Operand) -> Ints:
        return self.narrower.get(tensor.name, np.arange(channels_of(tensor)))

    def narrow(self, tensor: Operand) -> Operand:
        if tensor.name not in self.narrower:
            return tensor
        return replace(tensor, shape=(*tensor.shape[:-1], len(self.narrower[tensor.name])))


@dataclass(frozen=True)
class Rule(ABC):
    operator: Operator
    tied: tuple[Operand, ...]  # the inputs that must keep the same channels as its output

    @abstractmethod
    def interval(self, tensors: Tensors) -> Interval:
        """Of its output."""

    @abstractmethod
    def reads(self, tensors: Tensors, needed: Mask) -> dict[int, Mask]:
        """By the position of an input, the channels that those of its output are made from. Others are read whole."""

    @abstractmethod
    def narrowed(self, tensors: Tensors, choices: Choices, names: Names) -> Operator:
        """It gives the same in every needed channel."""


def channels_of(tensor: Operand) -> int:
    return tensor.shape[-1] if tensor.shape else 1


def taken(constant: Operand, axis: int, indices: Ints, names: Names) -> Operand:
    """A new constant, since another operator may share the old one."""
    assert constant.values is not None
    quantization = constant.quantization
    if quantization and len(quantization.scale) == constant.shape[axis]:
        scales = tuple(quantization.scale[index] for index in indices.tolist())
        quantization = quantization._replace(scale=scales, zero_point=(constant.zero_point,) * len(scales))
    renamed = replace(constant, name=names.claim(constant.name), quantization=quantization)
    return holding(renamed, constant.values.take(indices, axis))
