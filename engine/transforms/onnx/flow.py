"""An ONNX graph in the search's terms."""

from collections.abc import Container, Mapping

from onnx import TensorProto

from engine.formats.onnx.facts import DTYPE_NAMES, OBJECTS, Fact
from engine.ir.in_place import ELEMENTWISE, VIEW
from engine.ir.sizes import DTYPE_BITS, raw_size
from engine.planning.result import Plan
from engine.transforms.dataflow import NO_TENSOR, Cost, Dataflow, FlowTensor, Operation
from engine.transforms.onnx.fixed import FixedGraph
from engine.transforms.onnx.routes.site import Site
from engine.transforms.onnx.routes.table import is_convolution, multiplications
from engine.transforms.onnx.units import Unit

# The search counts only bytes, so each added node gets a price in bytes: a share of the peak, between two limits.
# A node on images is written once for each piece, and ONNX Runtime takes about 4 KiB for it. Any other mostly stands
# in a Scan, where a piece costs only time.
LEAST_PRICE = 8
PRICE_ON_IMAGES, PRICE_ELSEWHERE = (2**-10, 4096), (2**-13, 512)
LEAST_SCRATCH = 2**20

CHANNELS, COLUMNS = "channels", "columns"
_IMAGE_AXES = {
    3: ("batches", CHANNELS, "time steps"),
    4: ("batches", CHANNELS, "rows", COLUMNS),
    5: ("batches", CHANNELS, "planes", "rows", COLUMNS),
}
_REARRANGING = ("Transpose", "Reshape")


def dataflow_of(graph: FixedGraph, as_given: Plan, images: Container[str], scratch: Mapping[str, int]) -> Dataflow:
    """`as_given` is the plan of the file as it came."""
    used = [name for unit in graph.units for name in (*(slot.name for slot in unit.slots), *unit.outputs)]
    names = [name for name in dict.fromkeys((*graph.network.main.inputs, *used, *sorted(graph.kept))) if name]
    index = {name: position for position, name in enumerate(names)} | {"": NO_TENSOR}

    def operand(name: str) -> FlowTensor:
        fact, is_constant = graph.facts[name], name in graph.constants
        size = 0 if is_constant or name in as_given.options.external else stored_size(fact)
        return FlowTensor(name, tuple(map(int, fact.shape)), size, is_constant)

    def operation(unit: Unit) -> Operation:
        work = int(multiplications(Site(unit.op, graph.facts)))
        price = node_price(as_given, any(name in images for name in unit.outputs))
        return Operation(
            unit.op.name,
            unit.op.type,
            tuple(index[slot.name] for slot in unit.slots),
            tuple(index[name] for name in unit.outputs),
            Cost(work, price, scratch.get(unit.op.name, 0), _overwritten(unit, as_given)),
            is_barrier=unit.op in graph.inference.stateful,
        )

    kept = frozenset(index[name] for name in graph.kept)
    return Dataflow(list(map(operand, names)), list(map(operation, graph.units)), kept, as_given.target.alignment)


def large_scratch(graph: FixedGraph, as_given: Plan) -> dict[str, int]:
    """By convolution, the buffer into which it unfolds its input. A smaller one mostly finds room in the arena."""
    convolutions = {unit.op.name for unit in graph.units if is_convolution(unit.op)}
    least = max(as_given.peak, LEAST_SCRATCH)
    return {
        each.node: each.scratch for each in as_given.ram.costs if each.node in convolutions and each.scratch > least
    }


def node_price(as_given: Plan, is_on_images: bool) -> int:
    share, most = PRICE_ON_IMAGES if is_on_images else PRICE_ELSEWHERE
    return min(max(int(as_given.peak * share), LEAST_PRICE), most)


def _overwritten(unit: Unit, as_given: Plan) -> tuple[int, ...]:
    rule = as_given.runtime.in_place_rules().get(unit.op.type) if as_given.options.in_place else None
    if rule is None or rule.kind not in (VIEW, ELEMENTWISE) or len(unit.members) > 1:
        return ()
    return tuple(at for at in range(len(unit.op.inputs)) if rule.inputs is None or at in rule.inputs)


def stored_size(fact: Fact) -> int:
    """Strings and maps have no fixed size, and count as nothing."""
    return 0 if fact.dtype == OBJECTS else int(raw_size(fact.shape, DTYPE_NAMES[fact.dtype]))


def can_be_sliced(fact: Fact, opset: int) -> bool:
    """Whether Slice, Gather and Concat take its type."""
    if fact.dtype == TensorProto.BFLOAT16:
        return opset >= 13
    name = DTYPE_NAMES[fact.dtype]
    return name == "bool" or (DTYPE_BITS.get(name, 0) >= 8 and not name.startswith(("float8", "complex")))


def image_axes(graph: FixedGraph) -> dict[str, tuple[str, ...]]:
    """The names of the axes of each tensor that a convolution reads or writes, or that follows in the same layout."""
    named: dict[str, tuple[str, ...]] = {}
    for unit in graph.units:
        read = [slot.name for slot in unit.slots if slot.name and slot.name not in graph.constants]
        convolves = is_convolution(unit.op)
        if convolves or (unit.op.type not in _REARRANGING and not named.keys().isdisjoint(read)):
            for name in (*read[:convolves], *unit.outputs):
                if names := _IMAGE_AXES.get(len(graph.facts[name].shape)):
                    named[name] = names
    return named
