"""Control flow and resource variables."""

from collections.abc import Sequence
from math import prod

from engine.base.units import align_up
from engine.runtimes.tflm.kernel import FIXED_SHAPES, OUT, Kernel, KernelCall, require, variable_name
from engine.runtimes.tflm.records import ALIGNMENT, byte_count


def _require_copyable(call: KernelCall, sources: Sequence[int], targets: Sequence[int], callee: int) -> None:
    """Values are copied into a subgraph and out of it, and a tensor never changes its size."""
    tensors = call.loading.tensors
    ours, theirs = ([(tensors[each].dtype, byte_count(tensors[each])) for each in side] for side in (sources, targets))
    complaint = f"has inputs or outputs that differ in number, type or size from subgraph {callee}'s"
    require(ours == theirs, f"{complaint}; {FIXED_SHAPES}")


def _if(call: KernelCall) -> None:
    require(prod(call[0].shape) == 1, "needs a condition of one element")
    for callee in call.operator.callees:
        branch = call.loading.file.subgraphs[callee]
        _require_copyable(call, call.operator.inputs[1:], branch.inputs, callee)
        _require_copyable(call, branch.outputs, call.operator.outputs, callee)


def _while(call: KernelCall) -> None:
    (condition, body), subgraphs = call.operator.callees, call.loading.file.subgraphs
    _require_copyable(call, call.operator.inputs, subgraphs[condition].inputs, condition)
    for values in (subgraphs[body].inputs, subgraphs[body].outputs, call.operator.outputs):
        _require_copyable(call, call.operator.inputs, values, body)
    results = [call.loading.tensors[index].dtype for index in subgraphs[condition].outputs]
    require(results[:1] == ["bool"], f"needs a bool from its condition, subgraph {condition}")


def _var_handle(call: KernelCall) -> None:
    """The handle points into the operator's own state, so its tensor takes no room in the head."""
    call.require_type(OUT, "resource int32")
    call.loading.handles[call.index(OUT)] = variable_name(call.operator)


def _assign_variable(call: KernelCall) -> None:
    variable = call.loading.handles.get(call.index(0))
    if variable is not None and variable not in call.loading.allocated:
        call.loading.allocated.add(variable)
        call.persistent.append(byte_count(call[1]))
        call.variables = align_up(byte_count(call[1]), ALIGNMENT)
    _require_variable_size(call, 1)


def _require_variable_size(call: KernelCall, operand: int) -> None:
    if (variable := call.loading.handles.get(call.index(0))) is not None:
        size = call.loading.variable_bytes.get(variable)
        require(size is not None, "reads a variable that nothing assigns, and that so has no memory; give it a value")
        require(
            size == byte_count(call[operand]), f"needs a value of {size} bytes, as its variable has; {FIXED_SHAPES}"
        )


def _read_variable(call: KernelCall) -> None:
    _require_variable_size(call, OUT)


KERNELS = {
    "IF": Kernel("if.cc: IfPrepare", "bool", (0,), (0,), 8, _if, takes_any_rank=True),
    "WHILE": Kernel("while.cc: WhilePrepare", typed=(), opens=(), state=8, prepare=_while, takes_any_rank=True),
    "CALL_ONCE": Kernel("call_once.cc: CallOncePrepare", typed=(), opens=(), state=8),
    "VAR_HANDLE": Kernel("var_handle.cc: VarHandlePrepare", typed=(), opens=(), state=4, prepare=_var_handle),
    "ASSIGN_VARIABLE": Kernel(
        "assign_variable.cc: Prepare", "resource int32", (0,), (1,), prepare=_assign_variable, takes_any_rank=True
    ),
    "READ_VARIABLE": Kernel(
        "read_variable.cc: Prepare", "resource", (0,), (0,), prepare=_read_variable, takes_any_rank=True
    ),
}
