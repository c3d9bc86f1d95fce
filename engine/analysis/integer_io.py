"""What dropping the conversions at a model's ends would gain."""

from typing import NamedTuple

from engine.ir.model import BufferList, Model
from engine.planning.option_parts import INTEGER_IO_FORMAT
from engine.planning.result import Plan

_NOTABLE_SHARE = 0.05  # of the RAM


class EndBytes(NamedTuple):
    """Of the inputs and outputs that would change."""

    now: int
    as_integers: int


def takes_integer_io(model: Model) -> bool:
    return model.format == INTEGER_IO_FORMAT


def end_bytes(model: Model) -> EndBytes | None:
    """None if the option `integer_io` would change nothing, or is refused."""
    graph = model.content
    if model.ends or isinstance(graph, BufferList) or not takes_integer_io(model):
        return None
    if {graph.tensors[name].dtype for name in (*graph.inputs, *graph.outputs)}.isdisjoint(("float32", "uint8")):
        return None  # most models end here, and load no more code
    from engine.planning.integer_io import ends_to_drop

    ends = ends_to_drop(model)
    return EndBytes(sum(each.size_before for each in ends), sum(each.size for each in ends)) if ends else None


def notable_end_bytes(plan: Plan) -> EndBytes | None:
    """Where they are worth a word that nobody asked for."""
    found = None if plan.ram.failure else end_bytes(plan.model)
    return found if found and found.now - found.as_integers >= _NOTABLE_SHARE * plan.ram.total else None
