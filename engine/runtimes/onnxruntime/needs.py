"""What each node of an execution packs while loading, and takes while it runs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onnx import TensorProto

from engine.base.errors import InputError
from engine.formats.onnx.network import Op
from engine.ir.graph import Node, walk
from engine.runtimes.onnxruntime.call import NO_SCRATCH, Call, Scratch
from engine.runtimes.onnxruntime.execution import Execution
from engine.runtimes.onnxruntime.fusable import DEQUANTIZE
from engine.runtimes.onnxruntime.kernels import FLOAT16_KERNELS, KERNELS, QUANTIZED_KERNELS
from engine.runtimes.onnxruntime.packing import has_few_bits, packed_sizes
from engine.runtimes.onnxruntime.product_scratch import unpacking_product
from engine.runtimes.onnxruntime.scratch import nothing

_QUANTIZED_CONVOLUTIONS = ("QLinearConv", "QuantizedConv")
_BETWEEN_THEM = ("Add", "AveragePool", "Concat", "GlobalAveragePool", "LeakyRelu", "MaxPool", "Mul", "Sigmoid")
_KEEP_CHANNELS_LAST = frozenset(
    (
        *_QUANTIZED_CONVOLUTIONS,
        "MaxPool",
        *(prefix + name for prefix in ("Quantized", "com.microsoft.QLinear") for name in _BETWEEN_THEM),
    )
)


class Kernel(NamedTuple):
    node: Node
    packed: dict[str, int]  # by weight, the bytes of its packed form
    scratch: Scratch


def kernels_of(execution: Execution, prepacking: bool, threads: int) -> Iterator[Kernel]:
    nodes = list(walk(execution.nodes))
    channels_last = _with_channels_last(nodes, execution.outputs) if execution.optimises else None
    for node in nodes:
        op = execution.ops.get(node.name)  # the runtime's own nodes have none
        if op is None or not any(node.outputs):
            yield Kernel(node, {}, NO_SCRATCH)
            continue
        try:
            kernel = _kernel(execution, node, op, prepacking, threads)
        except InputError:
            raise
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"{op} is not valid: its attributes and inputs do not fit together ({error})") from error
        if node.op in _QUANTIZED_CONVOLUTIONS and kernel.scratch.tensors:
            moved = zip((_operands(execution, node, op)[0], node.outputs[0]), kernel.scratch.tensors, strict=True)
            needed = tuple(size for name, size in moved if channels_last is None or name not in channels_last)
            kernel = kernel._replace(scratch=kernel.scratch._replace(tensors=needed))
        yield kernel


def _with_channels_last(nodes: Sequence[Node], outputs: Sequence[str]) -> set[str]:
    """The tensors between two quantised kernels, which the runtime need not transpose back and forth."""
    others = {name for node in nodes if node.op not in _KEEP_CHANNELS_LAST for name in node.inputs}
    return {name for node in nodes if node.op in _KEEP_CHANNELS_LAST for name in node.outputs} - others - {*outputs}


def _kernel(execution: Execution, node: Node, op: Op, prepacking: bool, threads: int) -> Kernel:
    names, facts = _operands(execution, node, op), execution.facts
    inputs = [facts[name] if name else None for name in names]
    outputs = [facts[name] for name in node.outputs if name]
    call = Call(op, inputs, outputs, False, threads, _is_symmetric(execution, node, op))
    sizes = packed_sizes(call) if prepacking else {}
    packed = {names[index]: size for index, size in sizes.items() if names[index] in execution.fixed}
    since, expanded = FLOAT16_KERNELS.get(op.type, (0, None))
    if expanded and op.version >= since and execution.facts[op.inputs[0]].dtype == TensorProto.FLOAT16:
        rule = expanded
    elif not node.launch.fused:
        rule = KERNELS.get(op.type, nothing)
    else:
        rule = unpacking_product if has_few_bits(call) else QUANTIZED_KERNELS.get(op.type, nothing)
    return Kernel(node, packed, rule(call._replace(is_packed=bool(packed))))


def _is_symmetric(execution: Execution, node: Node, op: Op) -> bool:
    if node.op == "QuantizedConv":
        members = (execution.ops[name] for name in node.launch.fused)
        weights = next(each for each in members if op.inputs[1] in each.outputs)
        return execution.facts[weights.inputs[0]].dtype == TensorProto.INT8 and execution.is_zero(weights.input(2))
    if op.proto.op_type != "QLinearConv":
        return False
    dtypes = tuple(execution.facts[node.inputs[index]].dtype for index in (0, 3))
    return dtypes == (TensorProto.UINT8, TensorProto.INT8) and execution.is_zero(node.inputs[5])


def _operands(execution: Execution, node: Node, op: Op) -> tuple[str, ...]:
    """In the operator's order. A fused node reads the integers in place of the floats."""
    if not node.launch.fused:
        return node.inputs
    members = [execution.ops[name] for name in node.launch.fused]
    integers = {each.outputs[0]: each.inputs[0] for each in members if each.type in DEQUANTIZE}
    return tuple(integers.get(name, name) for name in op.inputs)
