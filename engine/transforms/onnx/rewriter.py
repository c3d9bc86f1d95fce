"""An ONNX model as the search sees it, and the way from the search's actions to a planned file."""

import math
import threading
from collections.abc import Mapping, Sequence

from onnx import ModelProto

from engine.base.errors import InputError
from engine.formats.onnx.external import location_of
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Network
from engine.ir.model import Model
from engine.ops.reach import Extent
from engine.planning.options import Options
from engine.runtimes.onnxruntime.fusable import QUANTIZE
from engine.transforms.actions import Action, ActionKind, Piece
from engine.transforms.dataflow import Cost, Part, Passage
from engine.transforms.onnx import loops, weighing, weights
from engine.transforms.onnx.cutting import GraphCutter
from engine.transforms.onnx.files import FileMaker, FileRecipe, recipe_of
from engine.transforms.onnx.fixed import FixedGraph
from engine.transforms.onnx.flow import large_scratch, node_price
from engine.transforms.onnx.inputs import checked_inputs
from engine.transforms.onnx.notes import notes_on
from engine.transforms.onnx.running import Runner
from engine.transforms.onnx.unsigned import with_unsigned_activations
from engine.transforms.onnx.writing import draft_of, encoded
from engine.transforms.result import ShrinkChoice
from engine.transforms.rewriter import Comparison, Methods, Rewriter, Rewritten, UserInputs

OLDEST_OPSET = 7  # before it, broadcasting worked otherwise, and ONNX Runtime runs no such model
FINALIST_OPERATIONS = 3000  # the search's best proposals are planned until they add up to about this many


class OnnxRewriter(Rewriter):
    longest_region = 48  # an attention block, with its normalisation spelt out
    least_trips: float = 2  # equal stripes in a row that become a Scan

    def __init__(self, model: Model, options: Options, methods: Methods, stop: threading.Event) -> None:
        # ONNX Runtime orders the nodes itself, from the outputs backwards. Stripes that depended on each other would
        # then all be computed at once.
        super().__init__(model, options, methods._replace(uneven=False, trimming=False, carrying=False), stop)
        if options.operators:
            raise InputError("does not apply: ONNX Runtime has every operator that a cut adds", option="operators")
        self._maker = FileMaker(model, options, stop)
        self._runner = Runner(self._maker, options.seed, stop)
        self._weigher = weighing.Weigher(self._maker, self._runner, self.judged, stop)
        self._original_plan, inference = self._maker.as_given, self._maker.as_read
        if unsigned := with_unsigned_activations(inference):
            inference = Inference(Network(unsigned), model.sizes, all_values=True)
        named = {*options.keep, *options.pins, *options.external, *model.sizes.bounds}
        self.graph = FixedGraph(inference, named & inference.facts.keys())
        # A capacity is for the tensors alone.
        scratch = large_scratch(self.graph, self._original_plan) if options.capacity is None else {}
        self._cutter = GraphCutter(self.graph, self._original_plan, scratch)
        self.flow = self._cutter.flow
        self.is_simplified = len(self.graph.folded) > 0
        self.finalists = min(max(FINALIST_OPERATIONS // (len(self.flow.operations) + 1), 3), 12)
        if self.graph.opset < OLDEST_OPSET:
            self.objection = f"Only models of ONNX operator set {OLDEST_OPSET} or later are cut; convert this one."

    def find_passage(self, operation: int, axis: int) -> Passage | None:
        route = self._cutter.route(operation, axis)
        return route and Passage(axis, route.reaches)

    def find_part(self, operation: int, axis: int, extent: Extent, style: int) -> Part:
        return self._cutter.part(operation, axis, extent)

    def find_copy_cost(self, kind: ActionKind, tensor: int) -> Cost:
        return Cost(
            persistent=node_price(self._original_plan, self.flow.tensors[tensor].name in self._cutter.image_axes)
        )

    def grain(self, operation: int, axis: int) -> int:
        return self._cutter.grain(operation, axis)

    def ending(self, stop: int, axis: int) -> tuple[int, int]:
        return self._cutter.ending(stop, axis)

    def axis_name(self, tensor: int, axis: int) -> str:
        names = self._cutter.image_axes.get(self.flow.tensors[tensor].name)
        return names[axis] if names else super().axis_name(tensor, axis)

    def original(self) -> Rewritten:
        return self._maker.original()

    def write(self, actions: Sequence[Action], offsets: Mapping[Piece, int] | None = None) -> Rewritten:
        least_trips = self.least_trips if self.graph.opset >= loops.FIRST_OPSET else math.inf
        draft = draft_of(self.graph, self.flow, actions, least_trips)
        cut = {self.graph.units[action.operation] for action in actions if action.kind == "part"}
        quantises = any(op.type in QUANTIZE for unit in cut for op in unit.members)
        return self._maker.rewritten(FileRecipe(self.graph.inference, draft, bool(cut), quantises))

    def weigh(self, drafts: Sequence[Rewritten], *, may_run: bool) -> list[tuple[int, Rewritten]]:
        offered = self._weigher.weigh(drafts, may_run=may_run)
        self.passed_over = self._weigher.passed_over
        return offered

    def beats(self, dearer: ShrinkChoice, cheaper: ShrinkChoice) -> bool:
        return weighing.beats(dearer, cheaper)

    def finish(self, rewritten: Rewritten) -> Rewritten:
        finished = self._maker.finished(rewritten)
        return finished._replace(notes=tuple(notes_on(finished, self._maker, self._weigher.unmeasured)))

    def growth(self, rewritten: Rewritten) -> int:
        growth = super().growth(rewritten) + sum(map(len, rewritten.weights.values()))
        if recipe_of(rewritten).unsaved:  # it no longer needs the original's files of weights
            tensors = weights.tensors_of(self._maker.as_read.network.model)
            growth -= sum(weights.size_of(each) for each in tensors if location_of(each))
        return growth

    def as_one_file(self, rewritten: Rewritten) -> bytes:
        if not rewritten.weights:
            return rewritten.content
        model = ModelProto.FromString(rewritten.content)
        weights.move_inside(model, rewritten.weights)
        return encoded(model)

    def use_inputs(self, inputs: UserInputs) -> None:
        self._runner.user_inputs = checked_inputs(inputs, self._maker.as_read)

    def compare(self, rewritten: Rewritten, ends: Sequence[int]) -> Comparison:
        return self._runner.compare(rewritten, [self.flow.tensors[each].name for each in ends])
