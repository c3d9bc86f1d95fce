"""An ONNX model as the search sees it, and the way from the search's actions to a planned file."""

import math
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from onnx import ModelProto

from engine.base.errors import InputError
from engine.deploy.onnx.weights import require_external_data
from engine.deploy.results import NotWrittenError
from engine.deploy.table import embed, embedding_objection
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Network
from engine.formats.onnx.wire import load_structure, load_whole, network_of
from engine.ir.model import Model
from engine.ir.source import Source
from engine.planning.budgets import without_budgets
from engine.planning.loading import load
from engine.planning.options import Options
from engine.planning.planner import plan
from engine.planning.result import Plan
from engine.runtimes.onnxruntime.fusable import QUANTIZE
from engine.transforms.actions import Action, ActionKind
from engine.transforms.dataflow import Cost, Extent, Part, Passage
from engine.transforms.onnx import loops, notes
from engine.transforms.onnx.comparison import Comparer
from engine.transforms.onnx.cutting import GraphCutter
from engine.transforms.onnx.fixed import FixedGraph
from engine.transforms.onnx.flow import node_price
from engine.transforms.onnx.growth import measured_saving
from engine.transforms.onnx.sizes import fix_sizes, remaining_sizes
from engine.transforms.onnx.unsigned import with_unsigned_activations
from engine.transforms.onnx.writing import Draft, apply_draft, draft_of, encoded
from engine.transforms.rewriter import Comparison, Methods, Rewriter, Rewritten

OLDEST_OPSET = 7  # before it, broadcasting worked otherwise, and ONNX Runtime runs no such model
FINALIST_OPERATIONS = 3000  # the search's best proposals are planned until they add up to about this many


class _Recipe(NamedTuple):
    inference: Inference  # of the model that the draft was made from
    draft: Draft | None = None  # None leaves the nodes as they are
    quantises: bool = False  # a region does
    fixes_sizes: bool = True


class OnnxRewriter(Rewriter):
    longest_region = 48  # an attention block, with its normalisation spelt out
    least_trips: float = 2  # equal stripes in a row that become a Scan

    def __init__(self, model: Model, options: Options, methods: Methods, stop: threading.Event) -> None:
        # ONNX Runtime orders the nodes itself, from the outputs backwards. Stripes that depended on each other would
        # then all be computed at once.
        super().__init__(model, options, methods._replace(uneven=False, trimming=False, carrying=False), stop)
        self._planning = without_budgets(options)
        self._given = plan(model, self._planning, stop=stop)
        if self._given.ram.failure:
            raise NotWrittenError(self._given)
        self.as_given = self._given.ram.as_given
        self._as_read = inference = Inference(network_of(model.source), model.sizes, all_values=True)
        if unsigned := with_unsigned_activations(inference):
            inference = Inference(Network(unsigned), model.sizes, all_values=True)
        named = {*options.keep, *options.pins, *options.external, *model.sizes.bounds}
        self.graph = FixedGraph(inference, named & inference.facts.keys())
        self._cutter = GraphCutter(self.graph, self._given)
        self.flow = self._cutter.flow
        self.is_simplified = len(self.graph.folded) > 0
        self.finalists = min(max(FINALIST_OPERATIONS // (len(self.flow.operations) + 1), 3), 12)
        if self.graph.opset < OLDEST_OPSET:
            self.objection = f"Only models of ONNX operator set {OLDEST_OPSET} or later are cut; convert this one."

    def passage(self, operation: int, axis: int) -> Passage | None:
        route = self._cutter.route(operation, axis)
        return route and Passage((axis,) * len(route.unit.outputs), route.reaches)

    def part(self, operation: int, axis: int, extent: Extent, style: int) -> Part:
        return self._cutter.part(operation, axis, extent)

    def copy_cost(self, kind: ActionKind, tensor: int) -> Cost:
        return Cost(persistent=node_price(self._given, self.flow.tensors[tensor].name in self._cutter.image_axes))

    def grain(self, operation: int, axis: int) -> int:
        return self._cutter.grain(operation, axis)

    def ending(self, stop: int, axis: int) -> tuple[int, int]:
        return self._cutter.ending(stop, axis)

    def axis_name(self, tensor: int, axis: int) -> str:
        names = self._cutter.image_axes.get(self.flow.tensors[tensor].name)
        return names[axis] if names else super().axis_name(tensor, axis)

    def is_gain(self, rewritten: Plan, original: Plan) -> bool:
        """The RAM follows ONNX Runtime's own order, and the peak the file's. Neither may grow."""
        return rewritten.ram.total < original.ram.total and rewritten.peak <= original.peak

    def original(self) -> Rewritten:
        """With its sizes fixed, unless ONNX Runtime then reuses buffers in a way that needs more."""
        fixed = self._planned(load_structure(self.model.source), _Recipe(self._as_read))
        if fixed.plan.ram.total <= self._given.ram.total and fixed.plan.peak <= self._given.peak:
            return fixed
        return Rewritten(b"", self._given, recipe=_Recipe(self._as_read, fixes_sizes=False))

    def write(self, actions: Sequence[Action]) -> Rewritten:
        least_trips = self.least_trips if self.graph.opset >= loops.FIRST_OPSET else math.inf
        draft = draft_of(self.graph, self.flow, actions, least_trips)
        cut = {self.graph.units[action.operation] for action in actions if action.kind == "part"}
        quantises = any(op.type in QUANTIZE for unit in cut for op in unit.members)
        model = ModelProto()
        model.CopyFrom(self.graph.network.model)
        return self._planned(model, _Recipe(self.graph.inference, draft, quantises))

    def finish(self, rewritten: Rewritten) -> Rewritten:
        """The search works without the weights. They go in here, and so does the plan."""
        recipe = _recipe_of(rewritten)
        said = tuple(self._notes(recipe))
        if not recipe.fixes_sizes:
            return rewritten._replace(content=self.model.source.content[:], notes=said)
        model = load_whole(self.model.source)
        finished = self._planned(Network(model).model if recipe.draft else model, recipe)._replace(notes=said)
        if embedding_objection(finished.plan):
            return finished
        content = embed(finished.plan).content
        return finished._replace(content=content, plan=self._plan(content))

    def _notes(self, recipe: _Recipe) -> Iterator[str]:
        yield from notes.on_sizes(self.model.sizes, are_fixed=recipe.fixes_sizes)
        yield from notes.on_external_data(self._as_read.network.model)
        if recipe.draft and not recipe.draft.pieces:
            yield notes.ONLY_FOLDED
        if recipe.inference is not self._as_read:
            yield notes.UNSIGNED

    def _planned(self, model: ModelProto, recipe: _Recipe) -> Rewritten:
        if recipe.draft:
            apply_draft(model, recipe.draft)
        fix_sizes(model, recipe.inference)
        content = encoded(model)
        return Rewritten(content, self._plan(content), recipe.draft.pieces if recipe.draft else {}, recipe=recipe)

    def _plan(self, content: bytes) -> Plan:
        source = Source(f"{PurePath(self.model.name).stem}_shrunk.onnx", content, self.model.path, "onnx")
        return plan(load(source, **vars(remaining_sizes(source, self.model.sizes))), self._planning, stop=self.stop)

    def compare(self, rewritten: Rewritten, ends: Sequence[int]) -> Comparison:
        recipe, folder = _recipe_of(rewritten), (self.model.path or Path("model")).resolve().parent
        original = Network(load_whole(self.model.source)).model
        try:
            require_external_data(original, folder)
        except InputError as error:
            cause = "their external data is not beside the model" if error.option else error.args[0]
            return Comparison(None, f"The models were not run: {cause}.")
        comparer = Comparer(recipe.inference, [self.flow.tensors[each].name for each in ends], recipe.quantises, folder)
        found = comparer.compare(original, ModelProto.FromString(rewritten.content), self.options.seed)
        if not (found.is_equal and recipe.draft) or self.stop.is_set():
            return found
        measured = measured_saving(self._given, rewritten.plan, folder, comparer.trials[0].inputs)
        return found._replace(message=f"{found.message} {measured}")


def _recipe_of(rewritten: Rewritten) -> _Recipe:
    assert isinstance(rewritten.recipe, _Recipe)
    return rewritten.recipe
