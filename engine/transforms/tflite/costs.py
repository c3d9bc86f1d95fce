"""What one operator costs with a kernel library, by the rules of `runtimes/tflm`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache

from engine.base.limits import MAX_BYTES
from engine.base.units import align_up
from engine.deploy.tflite.embedding import runtime_of
from engine.formats.tflite.file import ABSENT, FileOperator, FileSubgraph, FileTensor, ModelFile
from engine.formats.tflite.operators import operator_among
from engine.ir.in_place import TRIM
from engine.ops.operator import Operator
from engine.planning.result import Plan
from engine.runtimes.in_place import NONE
from engine.runtimes.tflm.arena import arena_for
from engine.runtimes.tflm.kernel import ON_THE_STACK
from engine.runtimes.tflm.library import Library
from engine.runtimes.tflm.planned import with_weights_inside
from engine.runtimes.tflm.preparation import OperatorNeeds, PreparedModel, prepare, with_library
from engine.runtimes.tflm.records import ALIGNMENT, EVAL_TENSOR
from engine.transforms.dataflow import Cost


def failing_releases(plan: Plan) -> set[str]:
    return {each.release for each in plan.ram.releases if each.failure}


class KernelCosts:
    """The figures are the newest release's, or with `every_release` the largest of any that runs the original."""

    def __init__(self, original: Plan, in_place_ops: Mapping[str, str], every_release: bool) -> None:
        runtime = runtime_of(original)
        self.served = [release.library for release in runtime.served]
        self.every_release = every_release
        self.supplied = runtime.setup.operator_bytes
        model = self.prepared(with_weights_inside(runtime.file))
        self._ops = {needs.op for needs in model.operators}
        kernels = [_kernels_for(self._ops, library) for library in self.served]
        distinct = dict(zip(kernels, self.served, strict=True))
        variants = {key: with_library(model, library) for key, library in distinct.items()}
        self.running = [each for key, each in zip(kernels, self.served, strict=True) if not variants[key].failure]
        self._caveats = _caveats(each for each in variants.values() if not each.failure)
        self._libraries_for = cache(self._find_libraries_for)
        forbidden = {op for op, kind in in_place_ops.items() if kind == NONE}
        self.in_place = {op: rule for op, rule in original.runtime.in_place_rules().items() if op not in forbidden}

    def prepared(self, file: ModelFile) -> PreparedModel:
        return prepare(file, self.served[0], self.supplied)

    def has_new_caveat(self, file: ModelFile) -> bool:
        """Some depend on an operator's place in the model, which its pieces alone do not show."""
        return not _caveats(_in_each(self.prepared(file), self.running)) <= self._caveats

    def has_record_overrun(self, file: ModelFile) -> bool:
        """Whether a kernel's write past its record does harm depends on how many records lie before it."""
        prone = (library for library in self.running if library.state_overruns)
        return any(arena_for(prepare(file, library, self.supplied), None).overruns for library in prone)

    def within(self, model: PreparedModel) -> list[Cost]:
        """For each operator of the main subgraph."""
        return self._costs(model, _in_each(model, self.running) if self.every_release else ())

    def alone(self, operator: FileOperator, tensors: Sequence[FileTensor], whole: FileOperator | None = None) -> Cost:
        """One that a kernel would refuse or get wrong needs more scratch than any budget has.

        It must run wherever the original does, and if it is of a new kind in every release. A piece of an operator
        may have no caveat that the `whole` one, among the same tensors, lacks.
        """
        variants = self._variants(operator, tensors)
        (cost,) = self._costs(variants[0], variants if self.every_release else ())
        caveats = _caveats(variants)
        if caveats and whole:
            caveats -= _caveats(self._variants(whole, tensors))
        is_wrong = any(each.failure for each in variants) or (caveats and whole)
        return cost._replace(scratch=MAX_BYTES) if is_wrong else cost

    def _variants(self, operator: FileOperator, tensors: Sequence[FileTensor]) -> list[PreparedModel]:
        """A model of this one operator, in the newest release and in each that has another kernel for it."""
        used = sorted({*operator.inputs, *operator.outputs} - {ABSENT})
        numbers = {ABSENT: ABSENT} | {old: new for new, old in enumerate(used)}
        inputs, outputs = (tuple(numbers[each] for each in ends) for ends in (operator.inputs, operator.outputs))
        subgraph = FileSubgraph("", 0, (), outputs, (operator._replace(inputs=inputs, outputs=outputs),))
        model = self.prepared(ModelFile(tuple(tensors[each] for each in used), (subgraph,)))
        return [with_library(model, library) for library in self._libraries_for(operator.op)]

    def _find_libraries_for(self, op: str) -> list[Library]:
        return _distinct([op], self.running if op in self._ops else self.served)

    def _costs(self, model: PreparedModel, variants: Iterable[PreparedModel]) -> list[Cost]:
        needs = zip(model.operators, *(each.operators for each in variants), strict=True)
        operators = model.file.subgraphs[0].operators
        return [
            self._cost(operator_among(each, model.tensors), own) for each, own in zip(operators, needs, strict=False)
        ]

    def _cost(self, operator: Operator, needs: Sequence[OperatorNeeds]) -> Cost:
        """Its outputs' records count as its own."""
        rule = self.in_place.get(operator.kind)
        overwrites = [
            position
            for position, tensor in enumerate(operator.inputs)
            if tensor and rule and rule.inputs and position in rule.inputs and operator.outputs
            if rule.kind == TRIM or tensor.dtype == operator.output.dtype
        ]
        scratch = max(sum(align_up(size, ALIGNMENT) for size in each.scratch) for each in needs)
        persistent = max(each.persistent for each in needs) + EVAL_TENSOR * len(operator.outputs)
        return Cost(operator.multiplications, persistent, scratch, tuple(overwrites))


def _caveats(models: Iterable[PreparedModel]) -> set[tuple[str, str]]:
    """Those on results and on the build. What a piece takes of the stack is only reported."""
    caveats = {(needs.op, caveat) for model in models for needs in model.operators for caveat in needs.caveats}
    return {(op, caveat) for op, caveat in caveats if not caveat.endswith(ON_THE_STACK)}


def _in_each(model: PreparedModel, libraries: Sequence[Library]) -> Iterator[PreparedModel]:
    """In their order, once for each set of kernels that the libraries have for its operators."""
    return (with_library(model, library) for library in _distinct({needs.op for needs in model.operators}, libraries))


def _distinct(ops: Collection[str], libraries: Iterable[Library]) -> list[Library]:
    return list({_kernels_for(ops, library): library for library in libraries}.values())


def _kernels_for(ops: Iterable[str], library: Library) -> object:
    return tuple(map(library.kernels.get, ops))
