"""A TensorFlow Lite model as the search sees it, and the way from the search's actions to a planned file."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import cache
from pathlib import PurePath

from engine.base.collector import collector_paused
from engine.base.errors import InputError, UnsafePlanError
from engine.deploy.results import Embedded, NotWrittenError
from engine.deploy.table import embed
from engine.deploy.tflite.embedding import in_place_cautions
from engine.formats.tflite.editor import ORDER_METADATA, renumbered, require_writable, write_file
from engine.formats.tflite.file import ABSENT, ONLINE, FileOperator, FileTensor, ModelFile
from engine.formats.tflite.reader import parsed
from engine.ir.in_place import VIEW
from engine.ir.model import Model
from engine.ir.source import Source
from engine.ops.reach import Extent
from engine.planning.as_given import DEMANDS
from engine.planning.loading import load
from engine.planning.option_parts import Budgets
from engine.planning.options import Options
from engine.planning.planner import plan
from engine.planning.result import Plan
from engine.planning.verify.verifier import verify
from engine.runtimes.in_place import NONE
from engine.runtimes.tflm.instructions import code_bytes
from engine.runtimes.tflm.libraries.table import library_named
from engine.runtimes.tflm.records import ALIGNMENT, byte_count, is_constant
from engine.runtimes.tflm.stored import has_vela_plan
from engine.transforms.actions import Action, ActionKind, Piece
from engine.transforms.dataflow import Cost, Dataflow, FlowTensor, Operation, Part, Passage
from engine.transforms.result import ShrinkChoice
from engine.transforms.rewriter import Comparison, Methods, Rewriter, Rewritten, largest_need
from engine.transforms.tflite.assembly import Assembly
from engine.transforms.tflite.clock import Clock
from engine.transforms.tflite.comparison import Digests, Runs, compare_by_running, early_digests, invocations_for
from engine.transforms.tflite.copies import FILL, copiers_among
from engine.transforms.tflite.costs import KernelCosts, failing_releases
from engine.transforms.tflite.folding import without_pads
from engine.transforms.tflite.objections import objections, operators_in
from engine.transforms.tflite.other_libraries import with_other_libraries
from engine.transforms.tflite.parts import PartMaker, has_filling
from engine.transforms.tflite.prices import RunTime, is_bargain
from engine.transforms.tflite.windows import CHANNELS, STYLES, equal_styles

_IMAGE_AXES = ("batches", "rows", "columns", "channels")
_MOST_RUNS = 20_000  # of operators, that could be regions; a very long model has only short ones


class MicroRewriter(Rewriter):
    styles = len(STYLES)
    trade_offs = 3  # each is a whole file to write and check
    effort_between_reports = 100_000
    most_joined = 10  # kMaxInputNum in CONCATENATION

    @collector_paused()
    def __init__(self, model: Model, options: Options, methods: Methods, stop: threading.Event) -> None:
        super().__init__(model, options, methods, stop)
        self._clock = Clock(options.time_limit)
        self.file, self.translation = parsed(model.source)
        may_change = not has_vela_plan(self.file)
        may_reorder = may_change and ORDER_METADATA not in self.file.metadata
        # The time limit is the search's; each of the many plans would otherwise take all of it.
        self._planning = replace(options.without(Budgets), in_place=may_change, reorder=may_reorder, time_limit=None)
        self._best = plan(model, self._options_for(self.file), stop=stop)
        if self._best.ram.failure:
            raise NotWrittenError(self._best)
        self._run_time = RunTime(model, self._best.ram.kernels or "")
        self.as_given = self._best.ram.as_given
        self.costs = KernelCosts(self._best, options.in_place_ops, methods.every_release)
        self._has_new_caveat = cache(lambda model: self.costs.has_new_caveat(parsed(model.source)[0]))
        self.objection = next(objections(self.file), "")
        if not self.objection:
            require_writable(self.file)
        self.copiers = copiers_among(options.operators, operators_in(self.file), fills=self._ways_to_fill())
        self.can_join, self.can_fill = bool(self.copiers.join), bool(self.copiers.fill)
        self.fills_by_adding, self.lacking = self.copiers.fill == "ADD", self.copiers.lacking
        self.flow = self._dataflow()
        self._runs = Runs(self.as_given, invocations_for(self.flow), options.seed, stop)
        self._early: Future[Digests | None] | None = None
        self.longest_region = min(max(_MOST_RUNS // max(len(self.operators), 1), 4), self.longest_region)
        self.takes_offsets = DEMANDS.isdisjoint(options.changed) and self._is_all_in_the_flow()

    def _ways_to_fill(self) -> list[str]:
        has_integers = any(each.quantization and each.data is None for each in self.file.tensors)
        return [op for op, works in ((FILL, has_filling(self.costs)), ("ADD", has_integers)) if works]

    def _is_all_in_the_flow(self) -> bool:
        """Only the planner knows of other subgraphs and releases, and of a view whose source is read again."""
        views = {op for op, rule in self.costs.in_place.items() if rule.kind == VIEW}
        viewed = ((index, each.inputs[0]) for index, each in enumerate(self.operators) if each.op in views)
        shares = any(self.flow.size(tensor) and self.flow.last_read[tensor] > index for index, tensor in viewed)
        return len(self.file.subgraphs) == 1 and not (shares or self.methods.every_release)

    def _dataflow(self) -> Dataflow:
        file, translation = self.file, self.translation
        main, names = file.subgraphs[0], {index: name for name, index in translation.tensor_index.items()}
        nodes = {node.name: node for node in translation.graph.nodes}
        steps = self._best.program.steps if self._best.program else ()
        order = dict.fromkeys(step.node.name for step in steps if step.node.name in nodes)
        originals = {name: main.operators[translation.operator_index[name][1]] for name in order}
        named = (translation.tensor_index.get(name, ABSENT) for name in (*self.options.keep, *self.options.pins))
        kept = frozenset((*main.outputs, *named)) - {ABSENT}
        may_fold = self.methods.own_padding and not self.objection
        operators = without_pads(originals, file.tensors, kept, self.costs) if may_fold else originals
        self.is_simplified = len(operators) < len(originals) or len(renumbered(file).tensors) < len(file.tensors)
        self.operators = list(operators.values())
        prepared = self.costs.prepared(self._with_operators(file, self.operators))
        self.tensors = prepared.tensors
        self._parts = PartMaker(self.tensors, self.operators, self.costs, self.copiers)
        tensors = [
            FlowTensor(
                names.get(index, ""),
                each.shape,
                byte_count(each) if size and not each.is_variable else 0,
                is_constant(each),
            )
            for index, (each, size) in enumerate(zip(self.tensors, prepared.sizes, strict=True))
        ]
        operations = [
            Operation(
                name,
                each.op,
                each.inputs,
                each.outputs,
                cost,
                is_barrier=nodes[name].stateful or bool(each.callees),
            )
            for (name, each), cost in zip(operators.items(), self.costs.within(prepared), strict=True)
        ]
        return Dataflow(tensors, operations, kept, ALIGNMENT)

    def end_of_search(self) -> float | None:
        return self._clock.end_of_search()

    def find_passage(self, operation: int, axis: int) -> Passage | None:
        return self._parts.passage(operation, axis)

    def find_part(self, operation: int, axis: int, extent: Extent, style: int) -> Part:
        return self._parts.part(operation, axis, extent, style)

    def find_first_alike(self, operation: int) -> int:
        return self._parts.first_alike(operation)

    def find_equal_styles(self, operation: int, axis: int) -> tuple[int, ...]:
        return equal_styles(self._parts.described(operation), axis)

    def find_copy_cost(self, kind: ActionKind, tensor: int) -> Cost:
        return self._parts.copy_cost(kind, tensor)

    def grain(self, operation: int, axis: int) -> int:
        """The optimised kernels are fastest on multiples of 8 channels, but a narrow layer needs finer cuts."""
        length = self.tensors[self.operators[operation].outputs[0]].shape[axis]
        return next((each for each in (8, 4, 2) if axis == CHANNELS and not length % each and length >= 16 * each), 1)

    def axis_name(self, tensor: int, axis: int) -> str:
        return _IMAGE_AXES[axis] if len(self.tensors[tensor].shape) == 4 else super().axis_name(tensor, axis)

    def original(self) -> Rewritten:
        written = self._embedded()
        if not self.objection:
            written = self._for_every_release(written, self.model, self._best.options)
        return written._replace(extra_instructions=self._run_time.extra_instructions(self.file))

    def _embedded(self) -> Rewritten:
        if self._best.is_left_to_runtime:
            return Rewritten(embed(self._best).content, self._best)
        try:
            return self._checked(embed(self._best))
        except InputError as error:
            error.remedy = None  # embedding can be forced to write a larger model, but shrinking cannot
            raise

    @collector_paused()
    def write(self, actions: Sequence[Action], offsets: Mapping[Piece, int] | None = None) -> Rewritten:
        assembly = Assembly(self.file.tensors, self.operators, self.copiers)
        operators = list(map(assembly.operator, actions))
        draft = self._with_operators(self.file._replace(tensors=tuple(assembly.tensors)), operators)
        file = renumbered(draft)
        if self.costs.has_record_overrun(file):  # one more record moves the kernel's to where a gap follows it
            file = file._replace(tensors=(*file.tensors, FileTensor("", (1,), "int32", bytes(4))))
        written = offsets and self._with_offsets(
            file, draft, {assembly.number(piece): offset for piece, offset in offsets.items()}
        )
        if not written:
            model = self._loaded(write_file(file))
            options = replace(self._options_for(draft), reorder=False, measured_ram=None)
            written = self._for_every_release(self._planned(model, options), model, options)
        folded = len(self.file.subgraphs[0].operators) - len(self.operators)
        note = (
            f"Convolutions now do the padding of {folded} PAD {'operators' if folded > 1 else 'operator'} themselves."
        )
        new_operators = tuple(sorted(operators_in(draft) - operators_in(self.file)))
        return written._replace(
            extra_instructions=self._run_time.extra_instructions(draft),
            pieces={assembly.tensors[number].name: piece for piece, number in assembly.numbers.items()},
            new_operators=new_operators,
            kernel_flash=0 if self.options.operators else code_bytes(new_operators),  # the firmware has those named
            notes=(note, *written.notes) if folded else written.notes,
            recipe=draft,
        )

    def _with_offsets(self, file: ModelFile, draft: ModelFile, offsets: Mapping[int, int]) -> Rewritten | None:
        """`offsets` go by the draft's numbers. None if the checker knows of a rule that the search does not."""
        placed = [ONLINE] * len(file.tensors)
        for old, new in zip(draft.subgraphs[0].operators, file.subgraphs[0].operators, strict=True):
            for number, renumber in zip(old.inputs + old.outputs, new.inputs + new.outputs, strict=True):
                if number in offsets:
                    placed[renumber] = offsets[number]
        content = write_file(file._replace(offsets=tuple(placed)))
        stored = self._stored(content)
        return None if stored.faults else Rewritten(content, stored, notes=tuple(in_place_cautions(stored)))

    def _planned(self, model: Model, options: Options) -> Rewritten:
        return self._checked(embed(plan(model, options, stop=self.stop), force=True))

    def _for_every_release(self, written: Rewritten, model: Model, options: Options) -> Rewritten:
        """A plan leaves room for one release's scratch, so that of the release which needs most is tried as well."""
        older = written.plan.ram.releases if self.methods.every_release else ()
        largest = max((each for each in older if not each.failure), key=lambda each: each.total, default=None)
        if largest is None or largest.total <= written.plan.ram.total:
            return written
        lenient = library_named(written.plan.ram.kernels or "", largest.release).in_place
        unsafe = operators_in(parsed(model.source)[0]).intersection(lenient) - self.costs.in_place.keys()
        in_place_ops = {**options.in_place_ops, **dict.fromkeys(unsafe, NONE)}
        other = self._planned(model, replace(options, release=largest.release, in_place_ops=in_place_ops))
        return other if self.is_gain(other.plan, written.plan) else written

    def is_gain(self, rewritten: Plan, original: Plan) -> bool:
        """The search avoids pieces that a kernel gets wrong. This holds the finished file to that."""
        if rewritten.ram.failure or failing_releases(rewritten) - failing_releases(original):
            return False
        if self._has_new_caveat(rewritten.model):
            return False
        if self.methods.every_release:
            return largest_need(rewritten) < largest_need(original) and rewritten.ram.total <= self._best.ram.as_given
        return super().is_gain(rewritten, original)

    def beats(self, dearer: ShrinkChoice, cheaper: ShrinkChoice) -> bool:
        return is_bargain(dearer, cheaper)

    def finish(self, rewritten: Rewritten) -> Rewritten:
        warnings = () if self.objection else self._warnings(rewritten)
        return rewritten._replace(notes=(*rewritten.notes, *warnings))

    def _warnings(self, rewritten: Rewritten) -> Iterator[str]:
        ram, budget = rewritten.plan.ram, self.options.ram
        is_short = ram.total > budget if budget else not rewritten.pieces and 2 * ram.parts["tensors"] > ram.total
        if is_short and FILL in self.costs.in_place and not (self.can_fill or self.options.operators):
            yield "Newer releases can put pieces together in place, which may save more if you name your release."
        if self.costs.served[0].emulated_chip and rewritten.pieces:
            yield "The extra instructions are only a rough guide, since they were measured on another kind of chip."
        yield from with_other_libraries(self._best, rewritten.plan, self._clock.deadline)

    def prepare_comparison(self, threads: Executor) -> None:
        if not self.options.time_limit:
            self._early = threads.submit(early_digests, self.file, self.flow, self._runs)

    def compare(self, rewritten: Rewritten, ends: Sequence[int]) -> Comparison:
        names = {tensor: self.flow.tensors[tensor].name for tensor in ends}
        known = self._early.result() if self._early else None
        return compare_by_running(self.file, rewritten, names, self._runs, self._clock.seconds_to_compare(), known)

    def _checked(self, embedded: Embedded) -> Rewritten:
        """The figure is read back from the bytes, like that of any other file."""
        content, notes = embedded
        stored = self._stored(content)
        if stored.faults:
            raise UnsafePlanError(f"the plan written into the shrunk model fails the check: {stored.faults[0]}")
        return Rewritten(content, stored, notes=() if self.objection else notes)

    def _stored(self, content: bytes) -> Plan:
        model = self._loaded(content)
        options = replace(self._options_for(parsed(model.source)[0]), measured_ram=None)
        stored = verify(model, None, options)
        if (unexplained := self._best.ram.parts.get("measured")) is not None:
            stored = verify(model, None, replace(options, measured_ram=stored.ram.total + unexplained))
        return stored

    def _options_for(self, file: ModelFile) -> Options:
        """The user may speak of operators that only a rewrite adds, which the planner would take for misspelt."""
        absent = {"SLICE", FILL} - operators_in(file)
        in_place_ops = {op: kind for op, kind in self.options.in_place_ops.items() if op not in absent}
        return replace(self._planning, in_place_ops=in_place_ops)

    def _loaded(self, content: bytes) -> Model:
        return load(Source(f"{PurePath(self.model.name).stem}_shrunk.tflite", content))

    @staticmethod
    def _with_operators(file: ModelFile, operators: Sequence[FileOperator]) -> ModelFile:
        main, *others = file.subgraphs
        return file._replace(subgraphs=(main._replace(operators=tuple(operators)), *others))
