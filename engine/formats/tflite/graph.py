"""From a model file's subgraphs to one graph, with the way back from its names to the file's indices."""

from collections import Counter
from dataclasses import dataclass

from engine.base.errors import InputError
from engine.base.limits import MAX_BUFFERS, MAX_NESTING, MAX_NODES, require_at_most
from engine.base.names import Names
from engine.formats.tflite.editor import ORDER_METADATA
from engine.formats.tflite.file import ABSENT, FileOperator, FileSubgraph, FileTensor, ModelFile
from engine.formats.tflite.shapes import with_prepared_shapes
from engine.ir.graph import Arrangement, ControlFlow, Graph, Node, Subgraph, Tensor
from engine.ir.sizes import DTYPE_BITS, raw_size

_STATEFUL_OPS = {"CALL_ONCE", "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL", "STABLEHLO_CUSTOM_CALL"}
_LOOP_OPS = {"WHILE", "STABLEHLO_WHILE"}
_DECODE = "TFLM_DECODE"


@dataclass(frozen=True)
class Translation:
    """A subgraph appears once for each operator that runs it, so several names may lead to one index."""

    graph: Graph
    tensor_index: dict[str, int]
    operator_index: dict[str, tuple[int, int]]  # the subgraph, and the position in it
    callers: Counter[int]  # how often each subgraph appears in the graph
    is_out_of_order: bool  # some operator reads a tensor that a later one writes


def translate(file: ModelFile) -> Translation:
    _require_bounded_calls(file)
    builder = _Builder(with_prepared_shapes(file))
    main = builder.subgraph(0)
    graph = Graph(
        name=file.subgraphs[0].name,
        target="tflm",
        inputs=main.inputs,
        outputs=main.outputs,
        tensors=builder.tensors,
        nodes=main.nodes,
    )
    return Translation(
        graph, builder.tensor_index, builder.operator_index, builder.callers, any(map(_is_out_of_order, file.subgraphs))
    )


def _arena_size(tensor: FileTensor) -> int:
    """The bytes that TFLite Micro sets aside for a tensor without data. It packs no type narrower than a byte."""
    if tensor.dtype == "resource":  # the handle lies in its operator's own state
        return 0
    if tensor.dtype not in DTYPE_BITS:
        raise InputError(f"its type, {tensor.dtype}, has no fixed size, and TFLite Micro cannot allocate it")
    if min(tensor.shape, default=0) < 0:
        raise InputError(f"its stored shape {list(tensor.shape)} has a negative length; convert with fixed shapes")
    return raw_size(tensor.shape, "int8" if DTYPE_BITS[tensor.dtype] < 8 else tensor.dtype)


def _is_out_of_order(subgraph: FileSubgraph) -> bool:
    read: set[int] = set()
    for operator in subgraph.operators:
        if any(tensor in read for tensor in operator.outputs if tensor != ABSENT):
            return True
        read.update(operator.inputs)
    return False


def _has_fixed_order(file: ModelFile, subgraph: FileSubgraph) -> bool:
    """Whether something relies on the position of its operators.

    Firmware may have every DECODE of a compressed model write to the same memory outside the arena, so each must stay
    directly before its reader.
    """
    return ORDER_METADATA in file.metadata or any(operator.op == _DECODE for operator in subgraph.operators)


def _require_bounded_calls(file: ModelFile) -> None:
    """Refuse recursion, and calls that multiply beyond the limits, before any of them is expanded."""
    own_size = [
        (
            len(each.operators),
            len(each.inputs + each.outputs) + sum(len(op.inputs + op.outputs) for op in each.operators),
        )
        for each in file.subgraphs
    ]
    operators = operands = 0
    level = Counter({0: 1})
    for _ in range(MAX_NESTING + 1):
        below: Counter[int] = Counter()
        for index, times in level.items():
            operators += times * own_size[index][0]
            operands += times * own_size[index][1]
            for callee in (callee for operator in file.subgraphs[index].operators for callee in operator.callees):
                below[callee] += times
        require_at_most(operators, MAX_NODES, "operators, each call of a subgraph counted,")
        require_at_most(operands, MAX_BUFFERS, "inputs and outputs, each call of a subgraph counted,")
        level = below
    if level:
        raise InputError(f"subgraph {min(level)} runs itself, or lies more than {MAX_NESTING} calls deep")


def _tensor(tensor: FileTensor, is_written: bool) -> Tensor:
    has_size = tensor.dtype in DTYPE_BITS and min(tensor.shape, default=0) >= 0
    if tensor.data_size is not None and not is_written and not tensor.is_variable:
        # Weights may be sparse or compressed, or lie in another file, which leaves their length here at 0.
        is_plain = has_size and tensor.data_size in (0, raw_size(tensor.shape, tensor.dtype))
        if is_plain:
            return Tensor(shape=tensor.shape, dtype=tensor.dtype, kind="constant")
        return Tensor(size=tensor.data_size, kind="constant")
    size = _arena_size(tensor)
    if not has_size:
        return Tensor(size=size)
    return Tensor(
        size=size if DTYPE_BITS[tensor.dtype] < 8 else None,
        shape=tensor.shape,
        dtype=tensor.dtype,
        kind="variable" if tensor.is_variable else "activation",
    )


class _Builder:
    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self.has_flex = any(operator.is_flex for subgraph in file.subgraphs for operator in subgraph.operators)
        self.tensors: dict[str, Tensor] = {}
        self.tensor_index: dict[str, int] = {}
        self.operator_index: dict[str, tuple[int, int]] = {}
        self.callers: Counter[int] = Counter()
        self.tensor_names, self.node_names, self.subgraph_names = Names(), Names(), Names()

    def subgraph(self, index: int) -> Subgraph:
        source = self.file.subgraphs[index]
        self.callers[index] += 1
        name = self.subgraph_names.claim(source.name or f"subgraph_{index}")
        written = {tensor for operator in source.operators for tensor in operator.outputs}
        names = self.declare(index, written)
        nodes: list[Node] = []
        is_fixed = _has_fixed_order(self.file, source)
        for position, operator in enumerate(source.operators):
            node_name = self.node_names.claim(f"{f'{name}/' if index else ''}{operator.op}_{position}")
            self.operator_index[node_name] = (index, position)
            after = (nodes[-1].name,) if is_fixed and nodes else ()
            nodes.append(self.node(node_name, operator, names, after))
        # The runtime keeps a tensor that nothing writes, such as Vela's scratch, from the start, as it does an input.
        unwritten = [names[tensor] for tensor in dict.fromkeys([*source.inputs, *names]) if tensor not in written]
        return Subgraph(
            name=name,
            inputs=tuple(tensor for tensor in unwritten if tensor and self.tensors[tensor].kind == "activation"),
            outputs=tuple(dict.fromkeys(names[tensor] for tensor in source.outputs)),
            nodes=tuple(nodes),
        )

    def declare(self, index: int, written: set[int]) -> dict[int, str]:
        """Add the tensors that a subgraph uses, and give their names."""
        source = self.file.subgraphs[index]
        names, inputs = {ABSENT: ""}, set(source.inputs)
        for number in sorted(source.used_tensors):
            tensor, position = self.file.tensors[number], number - source.first_tensor
            name = names[number] = self.tensor_names.claim(tensor.name or f"tensor_{number}")
            self.tensor_index[name] = number
            if tensor.dtype not in DTYPE_BITS and self.has_flex:
                self.tensors[name] = Tensor(size=0)  # TensorFlow would hold it; the verdict names those operators
                continue
            try:
                self.tensors[name] = _tensor(tensor, number in written or number in inputs)
            except InputError as error:
                raise InputError(f"subgraph {index}, tensor {position} ({name!r}): {error}") from error
        return names

    def node(self, name: str, operator: FileOperator, names: dict[int, str], after: tuple[str, ...]) -> Node:
        subgraphs = tuple(self.subgraph(callee) for callee in operator.callees)
        operands = [self.file.tensors[index] for index in operator.inputs + operator.outputs if index != ABSENT]
        return Node(
            name=name,
            op=operator.op,
            inputs=tuple(names[index] for index in operator.inputs),
            outputs=tuple(names[index] for index in operator.outputs),
            arrangement=Arrangement(axis=operator.axis),
            after=after,
            stateful=operator.is_custom  # nothing says what else it touches
            or operator.op in _STATEFUL_OPS
            or any(tensor.is_variable or tensor.dtype == "resource" for tensor in operands)
            or any(node.stateful for subgraph in subgraphs for node in subgraph.nodes),
            flow=ControlFlow(
                branches=subgraphs if operator.op == "IF" else (),
                loop=subgraphs if operator.op in _LOOP_OPS else (),
                calls=subgraphs if operator.op != "IF" and operator.op not in _LOOP_OPS else (),
                copies=bool(subgraphs),
            ),
        )
