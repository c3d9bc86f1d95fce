"""What loading does to the weights, and what that leaves resident.

The runtime copies weights several times: out of the parsed file, when it folds or merges nodes, into the blocked
layout, and for its kernels. Each time the old copies go back to the C library, which keeps the smaller ones as gaps in
its heap. Whether a new copy fits such a gap depends on chance, so the gaps count.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple

from onnx import TensorProto

from engine.formats.onnx.external import location_of
from engine.formats.onnx.facts import Fact, require_plannable
from engine.formats.onnx.network import Body, Weight
from engine.formats.onnx.values import literal_of
from engine.formats.onnx.wire import LISTED
from engine.ir.graph import walk
from engine.runtimes.onnxruntime.execution import Execution, size_of, used_by
from engine.runtimes.onnxruntime.needs import Kernel

ALWAYS_RETURNED = 2**25  # the C library maps a block of this size on its own, and returns it when it is freed
_READ_BUFFER = 2**22
_WORKING_COPIES = 3  # of one weight, while the optimiser rewrites it
_MOST_DUPLICATES = 4  # a kernel packs a shared weight, and then finds that it has been packed before
_PACKING_SHARE = 0.08  # of the packed weights, for the gaps of what the kernels need while they pack
_MISSED_SHARE = 0.1  # of new copies that miss the gaps which earlier stages left
_LOOKUPS = ("Gather", "com.microsoft.GatherBlockQuantized")
_LEFT_SHARE = 0.5  # of working copies that leave a gap which the next ones miss


class Loaded(NamedTuple):
    weights: int  # in the form in which they stay
    tables: int  # mapped from a file beside the model, and read only as their rows are asked for
    gaps: int  # resident beside them
    peak: int
    doubtful: int  # further gaps, which the heap usually returns or lends to the arena


class _Memory:
    def __init__(self) -> None:
        self.heap = 0  # its size, with the gaps
        self.peak = 0
        self.in_heap: dict[object, int] = {}
        self.apart: dict[object, int] = {}  # blocks and files that are mapped on their own

    def stage(self, new: Mapping[object, int], old: Iterable[object], working: int = 0, in_turn: bool = False) -> None:
        """Makes new copies and then frees old ones, or `in_turn` frees each at once. `working` copies come and go."""
        small = {key: size for key, size in new.items() if size < ALWAYS_RETURNED}
        large = {key: size for key, size in new.items() if size >= ALWAYS_RETURNED}
        used, added = sum(self.in_heap.values()), sum(small.values())
        missed = int(_MISSED_SHARE * added) if self.heap else 0
        passing_copies = working * max(small.values(), default=0) + int(max(0, working - 1) * _LEFT_SHARE * added)
        self.heap = max(self.heap + missed, used + added + passing_copies)
        freed = [self.apart.pop(key, 0) for key in old if not self.in_heap.pop(key, 0)]
        self.in_heap |= small
        self.apart |= large
        passing = max(freed, default=0) if in_turn else sum(freed)
        self.note(passing + working * max(large.values(), default=0))

    def free_together(self, keys: Iterable[object]) -> int:
        """Neighbours leave large gaps, most of which do not stay. Gives that part."""
        freed = sum(self.in_heap.pop(key, 0) for key in keys if not self.apart.pop(key, 0)) * 2 // 3
        self.heap -= freed
        return freed

    def note(self, passing: int) -> None:
        self.peak = max(self.peak, self.heap + sum(self.apart.values()) + passing)


def load(execution: Execution, kernels: Sequence[Kernel], filters: Mapping[str, Fact], file_size: int) -> Loaded:
    """`filters` has the blocked form of the weights that get one."""
    memory, sizes = _Memory(), _sizes(execution)
    stored = list(_stored(execution.inference.network.main, depth=0))
    _parse(memory, stored, file_size)
    mapped = {each.name: each.size for each in stored if each.is_beside}
    used = used_by(execution.nodes, execution.outputs)
    unrun = {each.name for each in stored if each.name not in sizes}  # in branches that these sizes never take

    folded = {name: sizes[name] for node in execution.folded for name in node.outputs if name}
    read = {name for node in execution.folded for name in node.inputs}
    memory.apart |= {name: size for name, size in mapped.items() if name in read}
    memory.stage(dict(folded.items()), execution.weights.keys() - used - unrun, working=1)
    doubtful = memory.free_together(folded.keys() - used)

    current: dict[str, object] = {name: name for name in sizes}  # by weight, the key of its latest copy
    merged = {name: sizes[name] for name in execution.merged} | dict(_merged_products(execution))
    blocked = {name: size_of(fact) for name, fact in filters.items()}
    for step, rewritten in enumerate((merged, blocked)):
        memory.stage({(name, step): n for name, n in rewritten.items()}, map(current.get, rewritten), _WORKING_COPIES)
        current |= {name: (name, step) for name in rewritten}

    packed, replaced = _packed(kernels, execution.outputs)
    packed |= {(each.name, "unrun"): 2 * each.size for each in stored if each.name in unrun}
    packed |= {(each.name, "folded", "unrun"): _WORKING_COPIES * each.size for each in _folded_unrun(execution, stored)}
    memory.stage(packed, map(current.get, replaced), in_turn=True)
    memory.heap += int(_PACKING_SHARE * sum(packed.values()))
    memory.note(max((mapped.get(name, 0) for kernel in kernels for name in kernel.packed), default=0))

    # A file beside the model is mapped, and counts as far as it is read: in the end, all of it.
    still_mapped = mapped.keys() & (used | unrun) - replaced - {*merged, *blocked} - memory.apart.keys()
    tables = still_mapped & {kernel.node.inputs[0] for kernel in kernels if kernel.node.op in _LOOKUPS}
    apart = sum(memory.apart.values()) + sum(mapped[name] for name in still_mapped - tables)
    in_heap = sum(size for key, size in memory.in_heap.items() if not _is_spare(key))
    return Loaded(in_heap + apart, sum(mapped[name] for name in tables), memory.heap - in_heap, memory.peak, doubtful)


def _is_spare(key: object) -> bool:
    return isinstance(key, tuple) and key[-1] in ("spare", "unrun")


def _sizes(execution: Execution) -> dict[str, int]:
    return {
        name: execution.size(name) for name in (execution.weights.keys() | execution.fixed) & execution.facts.keys()
    }


class _Stored(NamedTuple):
    name: str
    size: int
    parsed: int  # elements that are listed one by one take at least 4 bytes each
    is_listed: bool
    is_beside: bool
    spares: int  # the copies that the runtime keeps of a node, and of a graph within a node


def _stored(body: Body, depth: int) -> Iterator[_Stored]:
    for name, weight in body.weights.items():
        yield _one_stored(name, weight, 2 * depth)
    for op in body.ops:
        if op.type == "Constant" and any(entry.HasField("t") for entry in op.proto.attribute) and op.outputs:
            yield _one_stored(op.outputs[0], literal_of(op), 2 * depth + 1)
        for inner in op.bodies.values():
            yield from _stored(inner, depth + 1)


def _one_stored(name: str, weight: Weight, spares: int) -> _Stored:
    tensor = weight if isinstance(weight, TensorProto) else weight.values
    fact = Fact(tensor.data_type, tuple(weight.dims))
    require_plannable(name, fact.dtype, allows_objects=True)
    size = size_of(fact)
    if location_of(tensor) is not None and tensor is weight:
        return _Stored(name, size, 0, False, True, 0)
    is_listed = tensor is not weight or any(entry.key == LISTED for entry in tensor.external_data)
    return _Stored(name, size, max(size, 4 * fact.elements) if is_listed else size, is_listed, False, spares)


def _parse(memory: _Memory, stored: Sequence[_Stored], file_size: int) -> None:
    """The file is parsed whole. Then each weight is copied out of it, and freed there."""
    inside = [each for each in stored if not each.is_beside]
    spares: dict[object, int] = {(each.name, "spare"): each.parsed * each.spares for each in inside}
    # These lie in the heap once the process has freed a large array, such as an image. A list grows by doubling.
    in_heap = (each for each in inside if each.parsed < ALWAYS_RETURNED)
    gaps = sum(each.parsed * 3 // 2 if each.is_listed else each.parsed for each in in_heap)
    memory.stage({each.name: each.size for each in inside}, ())
    memory.heap += gaps + sum(spares.values())
    memory.in_heap |= spares
    widened = sum(each.parsed - each.size for each in inside)
    passing = widened + max((each.parsed for each in inside), default=0) + min(file_size, _READ_BUFFER)
    memory.note(max(0, passing - gaps))


def _folded_unrun(execution: Execution, stored: Sequence[_Stored]) -> list[_Stored]:
    """The weights from which the optimiser computes others in branches that these sizes never take."""
    names = {each.name for each in stored} | {""}
    unrun = (op for op in execution.ops.values() if execution.facts.keys().isdisjoint(op.outputs))
    read = {name for op in unrun if op.type != "Identity" and names.issuperset(op.inputs) for name in op.inputs}
    return [each for each in stored if each.name in read and execution.optimises]


def _merged_products(execution: Execution) -> Iterator[tuple[str, int]]:
    """The weights of products that take in a normalisation, or whose integers are converted for another kernel."""
    normalized = {node.inputs[0] for node in walk(execution.nodes) if node.op == "BatchNormalization"}
    for node in walk(execution.nodes if execution.optimises else ()):
        is_converted = node.op == "QuantizedMatMul" and len(node.launch.fused) == 2  # only its weights are quantised
        if is_converted or (node.op == "MatMul" and node.outputs[0] in normalized):
            for name in execution.fixed.intersection(node.inputs):
                yield name, execution.size(name) * 3 // 2 if is_converted else execution.size(name)


def _packed(kernels: Sequence[Kernel], outputs: Sequence[str]) -> tuple[dict[object, int], set[str]]:
    """The packed copies, and the weights that are freed because every kernel has such a copy."""
    packed: dict[object, int] = {}
    repeated = []
    needed = set(outputs)
    for node, sizes, _ in kernels:
        needed.update(name for name in node.inputs if name not in sizes)
        for name, size in sizes.items():
            repeated += [size] if (name, node.op) in packed and size < ALWAYS_RETURNED else []
            packed[name, node.op] = size
    packed |= {(index, "spare"): size for index, size in enumerate(nlargest(_MOST_DUPLICATES, repeated))}
    return packed, {name for kernel in kernels for name in kernel.packed} - needed
