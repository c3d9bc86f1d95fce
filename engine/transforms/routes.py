"""The terms in which each format says how an operator is applied to a piece of its output."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from engine.ops.padding import Paddings
from engine.ops.reach import Extent, Reach
from engine.ops.shapes import Shape


class Edit(NamedTuple):
    """How the operator that computes a piece differs from the original."""

    options: Mapping[str, Any] = {}  # None removes one
    constants: Mapping[int, Any] = {}  # by position, the integers that replace that input
    makes: Extent | None = None  # if that is more than was asked for
    needs: Mapping[int, Extent] = {}  # by position, where that is not what the reach says
    paddings: Paddings | None = None  # it reads a copy of input 0 that is padded so
    reshapes: bool = False  # it becomes a reshaping of input 0


class Route(NamedTuple):
    """How one axis of output 0 passes through an operator. It is the same axis in the other outputs."""

    reaches: Mapping[int, Reach]  # by position; the other inputs are read whole
    edit: Callable[[Extent], Edit] = lambda _: Edit()
    grain: int = 1  # a piece starts and stops at multiples of this

    def piece(self, wanted: Extent, inputs: Mapping[int, Shape]) -> tuple[Edit, Extent, dict[int, Extent | None]]:
        """The edit that gives at least this extent, what it makes, and what it needs of each input with a reach."""
        wanted = wanted.rounded_out(self.grain)
        edit = self.edit(wanted)
        makes = edit.makes or wanted
        needs = {
            position: edit.needs.get(position) or reach.needs(makes, inputs[position][reach.axis])
            for position, reach in self.reaches.items()
        }
        return edit, makes, needs


def along(axis: int) -> Route:
    """Each position of the output comes from the same one of input 0, along this axis of that input."""
    return Route({0: Reach(axis)})


def in_groups(axis: int, read: int, made: int, edit: Callable[[Extent], Edit]) -> Route:
    """Each `made` positions of the output come from `read` positions along this axis of input 0."""

    def whole_groups(extent: Extent) -> Edit:
        return edit(extent)._replace(needs={0: Extent(extent.start // made * read, extent.stop // made * read)})

    return Route({0: Reach(axis, read, read)}, whole_groups, made)
