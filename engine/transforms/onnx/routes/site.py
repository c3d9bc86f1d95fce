"""What a rule sees of a node."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from onnx import AttributeProto

from engine.formats.onnx.facts import Fact, Shape
from engine.formats.onnx.network import Op
from engine.ops.reach import Extent, Reach, Reaches, broadcast
from engine.ops.shapes import with_length
from engine.transforms.routes import Route


class Site(NamedTuple):
    """A node with the shapes and values that reach it."""

    op: Op
    facts: Mapping[str, Fact]

    @property
    def result(self) -> Shape:
        return self.facts[self.op.outputs[0]].shape

    @property
    def shapes(self) -> dict[int, Shape]:
        """Of the inputs that are connected, by position."""
        return {position: self.facts[name].shape for position, name in enumerate(self.op.inputs) if name}

    def shape(self, position: int) -> Shape:
        """An omitted input counts as a scalar."""
        return self.facts[name].shape if (name := self.op.input(position)) else ()

    def integer(self, name: str, default: int = 0) -> int:
        return self.op.attribute(name, AttributeProto.INT, default)

    def integers(self, name: str, default: Sequence[int] = ()) -> list[int]:
        return list(self.op.attribute(name, AttributeProto.INTS, default))

    def text(self, name: str, default: str = "") -> str:
        return self.op.attribute(name, AttributeProto.STRING, default.encode()).decode(errors="replace")

    def axis(self, default: int) -> int:
        """The attribute `axis` of input 0, counted from the front."""
        return self.integer("axis", default) % max(len(self.shape(0)), 1)

    def values(self, position: int) -> list[Any] | None:
        """The elements of an input; none for an omitted one, and None if they are not known before the run."""
        if not self.op.input(position):
            return []
        value = self.facts[self.op.input(position)].exact_value
        return None if value is None else value.ravel().tolist()

    def setting(self, name: str, position: int) -> list[int] | None:
        """A list that older operator sets give as an attribute, and newer ones as an input."""
        return self.values(position) if self.op.input(position) else self.integers(name)

    def piece_shape(self, axis: int, extent: Extent) -> Shape:
        return with_length(self.result, axis, extent.length)

    def broadcast(self, axis: int, positions: Iterable[int]) -> Reaches:
        return broadcast({position: self.shape(position) for position in positions}, self.result, axis)


Rule = Callable[[Site, int], Route | None]


def per_channel(site: Site, positions: Sequence[int]) -> dict[int, Reach]:
    """The reaches of parameters that hold either one value, or one for each position along their first axis."""
    return {position: Reach(0) for position in positions if site.shape(position)[:1] > (1,)}
