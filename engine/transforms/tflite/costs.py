"""What one operator costs with a kernel library, by the rules of `runtimes/tflm`."""

from collections.abc import Sequence

from engine.base.limits import MAX_BYTES
from engine.base.units import align_up
from engine.formats.tflite.file import ABSENT, FileOperator, FileSubgraph, FileTensor, ModelFile
from engine.ir.in_place import TRIM
from engine.planning.options import Options
from engine.planning.result import Plan
from engine.runtimes.tflm.preparation import OperatorNeeds, prepare
from engine.runtimes.tflm.records import ALIGNMENT, EVAL_TENSOR
from engine.transforms.dataflow import Cost
from engine.transforms.tflite.rules import Operands


class KernelCosts:
    def __init__(self, original: Plan, options: Options) -> None:
        self.kernels = original.ram.kernels or ""
        self.supplied = options.operator_bytes
        forbidden = {op for op, kind in options.in_place_ops.items() if kind == "none"}
        self.in_place = {op: rule for op, rule in original.runtime.in_place_rules().items() if op not in forbidden}

    def within_model(self, operands: Operands, needs: OperatorNeeds) -> Cost:
        """Its outputs' records count as its own."""
        rule = self.in_place.get(operands.operator.op)
        overwrites = [
            position
            for position, tensor in operands.inputs.items()
            if rule and rule.inputs and position in rule.inputs and operands.outputs
            if rule.kind == TRIM or tensor.dtype == operands.outputs[0].dtype
        ]
        scratch = sum(align_up(size, ALIGNMENT) for size in needs.scratch)
        persistent = needs.persistent + EVAL_TENSOR * len(operands.outputs)
        return Cost(operands.multiplications, persistent, scratch, tuple(overwrites))

    def alone(self, operator: FileOperator, tensors: Sequence[FileTensor]) -> Cost:
        """One that its kernel would refuse or get wrong needs more scratch than any budget has."""
        used = sorted({*operator.inputs, *operator.outputs} - {ABSENT})
        numbers = {ABSENT: ABSENT} | {old: new for new, old in enumerate(used)}
        inputs, outputs = (tuple(numbers[each] for each in ends) for ends in (operator.inputs, operator.outputs))
        subgraph = FileSubgraph("", 0, (), outputs, (operator._replace(inputs=inputs, outputs=outputs),))
        prepared = prepare(ModelFile(tuple(tensors[each] for each in used), (subgraph,)), self.kernels, self.supplied)
        cost = self.within_model(Operands(operator, tensors), prepared.operators[0])
        return cost._replace(scratch=MAX_BYTES) if prepared.failure else cost
