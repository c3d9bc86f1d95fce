"""Which channels go, and the network without them.

Going forwards gives the values that each channel can hold. Going backwards gives the channels that the outputs depend
on. Tensors that an operator ties together, such as the three of an ADD, then keep every channel that one of them needs.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.base.names import Names
from engine.ops.operator import Network, Operator
from engine.runtimes.compiled.layer import Layer
from engine.runtimes.compiled.simplify.channels.channelwise import channelwise
from engine.runtimes.compiled.simplify.channels.intervals import Mask
from engine.runtimes.compiled.simplify.channels.rule import Choices, Rule, Tensors, channels_of
from engine.runtimes.compiled.simplify.channels.weighted import weighted
from engine.runtimes.compiled.simplify.uses import operands

CHANNEL_MULTIPLE = 4  # the fast kernels take so many at once


class KeptChannels(NamedTuple):
    """How a tensor of compiled code stands to the one of its name in the file."""

    indices: Ints  # of its channels there
    is_needed: Mask  # by channel in the file; one that is kept although it is not needed may hold anything

    def of(self, whole: NDArray[Any]) -> NDArray[Any]:
        """From the elements of the file's tensor. Both are flat."""
        return whole.reshape(-1, self.is_needed.size)[:, self.indices].ravel()

    def mended(self, found: NDArray[Any], due: NDArray[Any]) -> NDArray[Any]:
        """With the values that are due in the channels that are not needed."""
        shape = -1, self.indices.size
        return np.where(self.is_needed[self.indices], found.reshape(shape), due.reshape(shape)).ravel()


@dataclass(frozen=True)
class Narrowing:
    """Channels are counted where an operator that multiplies makes them."""

    whole: Network
    network: Network
    kept: Mapping[str, KeptChannels] = field(default_factory=dict)  # by each tensor that differs from the file's

    def summary(self) -> dict[str, Any]:
        (channels, work), (channels_left, work_left) = _totals(self.whole), _totals(self.network)
        return {
            "channels": channels - channels_left,
            "of_channels": channels,
            "multiplications": work - work_left,
            "of_multiplications": work,
            "share": 1 - work_left / work if work else 0.0,
        }

    @property
    def sentence(self) -> str:
        """Empty if nothing is dropped."""
        figures = self.summary()
        if not figures["channels"]:
            return ""
        share = f"{figures['share']:.1%}" if figures["share"] >= 0.001 else "less than 0.1%"
        return (
            f"{figures['channels']:,} of {figures['of_channels']:,} channels, which are constant or never read, "
            f"and with them {share} of the multiplications"
        )


def narrowing_of(network: Network, layers: Sequence[Layer]) -> Narrowing:
    """`layers` are those of this network, whose operators have therefore passed every check."""
    tensors = Tensors()
    rules = _rules(network, dict(_tables(layers)), tensors)
    needed = _needed(network, rules, tensors)
    choices = Choices(dict(_narrower(rules, needed)), needed)
    if not choices.narrower:
        return Narrowing(network, network)
    names, operators = Names(taken=(each.name for each in operands(network))), []
    kept: dict[str, KeptChannels] = {}
    for operator in network.operators:
        rule, read = rules.get(operator), (each.name for each in operator.inputs if each)
        if rule and (operator.output.name in choices.narrower or not kept.keys().isdisjoint(read)):
            output = operator.output
            if not needed[output.name].all():
                kept[output.name] = KeptChannels(choices.kept(output), needed[output.name])
            operator = rule.narrowed(tensors, choices, names)
        operators.append(operator)
    return Narrowing(network, network._replace(operators=tuple(operators)), kept)


def _tables(layers: Sequence[Layer]) -> Iterator[tuple[Operator, NDArray[Any]]]:
    for layer in layers:
        if [call.kernel for call in layer.calls] == ["look_up_i8"]:
            yield layer.operator, next(each for each in layer.calls[0].arguments if isinstance(each, np.ndarray))


def _rules(network: Network, tables: Mapping[Operator, NDArray[Any]], tensors: Tensors) -> dict[Operator, Rule]:
    """It fills in `tensors`."""
    rules: dict[Operator, Rule] = {}
    for operator in network.operators:
        if len(operator.outputs) != 1 or operator.output.dtype != "int8" or operator.output.is_variable:
            continue
        if rule := weighted(operator, tensors) or channelwise(operator, tensors, tables.get(operator)):
            rules[operator], name = rule, operator.output.name
            tensors.written[name], tensors.intervals[name] = operator.output, rule.interval(tensors)
    return rules


def _needed(network: Network, rules: Mapping[Operator, Rule], tensors: Tensors) -> dict[str, Mask]:
    outputs = {each.name for each in network.outputs}
    needed = {name: np.full(channels_of(each), name in outputs) for name, each in tensors.written.items()}
    for operator in reversed(network.operators):
        rule = rules.get(operator)
        in_part = rule.reads(tensors, needed[operator.output.name]) if rule else {}
        for position, tensor in enumerate(operator.inputs):
            if tensor and tensor.name in needed:
                needed[tensor.name] |= in_part.get(position, True)
    return needed


def _narrower(rules: Mapping[Operator, Rule], needed: Mapping[str, Mask]) -> Iterator[tuple[str, Ints]]:
    for group in _groups(rules):
        if not group <= needed.keys():  # one is an input of the model, or comes from an operator without a rule
            continue
        stays = np.logical_or.reduce([needed[name] for name in group])
        spare = -stays.sum() % CHANNEL_MULTIPLE if stays.any() else CHANNEL_MULTIPLE
        stays[np.flatnonzero(~stays)[:spare]] = True
        if not stays.all():
            yield from dict.fromkeys(group, np.flatnonzero(stays)).items()


def _groups(rules: Mapping[Operator, Rule]) -> list[set[str]]:
    """Of the tensors that are tied together."""
    group_of: dict[str, set[str]] = {}
    for operator, rule in rules.items():
        groups = [group_of.setdefault(each.name, {each.name}) for each in (*rule.tied, operator.output)]
        largest = max(groups, key=len)
        for group in (each for each in groups if each is not largest):
            largest |= group
            group_of |= dict.fromkeys(group, largest)
    return list({id(group): group for group in group_of.values()}.values())


def _totals(network: Network) -> tuple[int, int]:
    """Its channels and its multiplications."""
    multiplying = [each for each in network.operators if each.multiplications]
    return sum(channels_of(each.output) for each in multiplying), sum(each.multiplications for each in multiplying)
