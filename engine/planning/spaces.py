"""The offsets of a plan, space by space."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from engine.base.arrays import Ints
from engine.ir.model import Address
from engine.lowering.lowered import Home, Space
from engine.packing.lives import held_spans, in_sections, loads
from engine.packing.problem import Blocks


@dataclass(frozen=True, eq=False)
class SpacePlan:
    """The offsets of one memory space."""

    space: Space
    offsets: Ints
    peak: int
    lower_bound: int
    blocks: Blocks | None = None
    unplaced: frozenset[int] = frozenset()  # buffers that a plan from elsewhere leaves out; their offsets mean nothing

    def fullest_buffers(self) -> list[int]:
        """The buffers that are alive at the fullest step, the largest first."""
        spans = held_spans(self.space.problem)
        if not len(spans.buffer):
            return []
        spans = in_sections(spans)
        fullest = loads(spans).argmax()
        alive = spans.take((spans.lower <= fullest) & (fullest < spans.upper))
        return list(alive.buffer[(-alive.size).argsort(kind="stable")].tolist())


class Addresses(Mapping[str, Address]):
    """Looked up only when asked, because a list can hold millions of buffers."""

    def __init__(self, homes: Mapping[str, Home], spaces: Mapping[str, SpacePlan]) -> None:
        self._homes, self._spaces = homes, spaces

    def __getitem__(self, tensor: str) -> Address:
        home = self._homes[tensor]
        space = self._spaces[home.space]
        if home.buffer in space.unplaced:
            raise KeyError(tensor)
        return Address(home.space, int(space.offsets[home.buffer]) + home.shift)

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self._homes)

    def __len__(self) -> int:
        return sum(1 for _ in self)
