"""What a rule sees of a node, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from onnx import AttributeProto

from engine.formats.onnx.facts import Fact, Shape
from engine.formats.onnx.network import Op
from engine.ops.reach import Extent, Reach


class Site(NamedTuple):
    """A node with the shapes and values that reach it."""

    op: Op
    facts: Mapping[str, Fact]

    @property
    def result(self) -> Shape:
        return self.facts[self.op.outputs[0]].shape

    @property
    def given(self) -> list[int]:
        """The positions of the inputs that are connected."""
        return [position for position, name in enumerate(self.op.inputs) if name]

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


class Edit(NamedTuple):
    """How the node that computes a piece differs from the original."""

    attributes: Mapping[str, Any] = {}  # None removes one
    operands: Mapping[int, tuple[int, ...] | int] = {}  # by position, int64 constants that replace inputs
    makes: Extent | None = None  # if that is more than was asked for
    needs: Mapping[int, Extent] = {}  # by position, where that is not what the reach says
    reshapes: bool = False  # the node becomes a Reshape of its input 0


class Route(NamedTuple):
    """How one axis of output 0 passes through a node. It is the same axis in the other outputs."""

    reaches: Mapping[int, Reach]  # by position; the other inputs are read whole
    edit: Callable[[Extent], Edit] = lambda _: Edit()
    grain: int = 1  # a piece starts and stops at multiples of this


Rule = Callable[[Site, int], Route | None]


def with_length(shape: Sequence[int], axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def broadcast(site: Site, axis: int, positions: Sequence[int], rank: int | None = None) -> dict[int, Reach]:
    """The reaches of inputs that line up with the output from the back. One of length 1 is repeated, so read whole."""
    from_back = axis - (len(site.result) if rank is None else rank)
    shapes = {position: site.shape(position) for position in positions}
    return {
        position: Reach(len(shape) + from_back)
        for position, shape in shapes.items()
        if len(shape) >= -from_back and shape[from_back] > 1
    }


def per_channel(site: Site, positions: Sequence[int]) -> dict[int, Reach]:
    """The reaches of parameters that hold either one value, or one for each position along their first axis."""
    return {position: Reach(0) for position in positions if site.shape(position)[:1] > (1,)}
