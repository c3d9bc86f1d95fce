"""The planned files of a rewritten model. The search works on drafts without weights, and few are finished."""

import re
import threading
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

from onnx import ModelProto

from engine.deploy.results import NotWrittenError
from engine.deploy.table import embed, embedding_objection
from engine.formats.onnx import nchwc
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Network
from engine.formats.onnx.stored import drop_plan
from engine.formats.onnx.wire import load_structure, load_whole, network_of
from engine.ir.model import Model
from engine.ir.source import Source
from engine.planning.loading import load
from engine.planning.option_parts import Budgets
from engine.planning.options import Options
from engine.planning.planner import plan
from engine.planning.result import Plan
from engine.runtimes.onnxruntime.measuring import Measured
from engine.runtimes.onnxruntime.settings import Settings
from engine.runtimes.table import runtime_for
from engine.transforms.onnx import weights
from engine.transforms.onnx.observed import with_measurement
from engine.transforms.onnx.sizes import fix_sizes, remaining_sizes
from engine.transforms.onnx.writing import Draft, apply_draft, encoded
from engine.transforms.result import FileUsage, Observation
from engine.transforms.rewriter import Rewritten

NO_PATTERN, NO_PREPACKING, NO_OPTIMISATION = "no-memory-pattern", "no-prepacking", "no-optimisation"
LEAST_MOVED = 2**20  # fewer bytes of weights are not worth a second file
LEAST_MOVED_SHARE = 0.01  # of the RAM; nor are these


class FileRecipe(NamedTuple):
    inference: Inference  # of the model that the draft was made from
    draft: Draft | None = None  # None leaves the nodes and the sizes as they are
    is_cut: bool = False
    quantises: bool = False  # a region does
    is_beside: bool = False  # the large weights go into a new file
    is_finished: bool = False
    unsaved: Rewritten | None = None  # the model that ONNX Runtime has optimised into this one
    tied_to: str = ""
    measured: Measured | None = None


def recipe_of(rewritten: Rewritten) -> FileRecipe:
    assert isinstance(rewritten.recipe, FileRecipe)
    return rewritten.recipe


def settings_of(rewritten: Rewritten) -> Settings:
    return Settings.named(rewritten.plan.options.session)


class FileMaker:
    def __init__(self, model: Model, options: Options, stop: threading.Event) -> None:
        self.model, self.stop, self.judges_by_running = model, stop, options.measure
        self._planning = replace(options.without(Budgets), measure=False)
        self.as_given = plan(model, self._planning, stop=stop)
        if self.as_given.ram.failure:
            raise NotWrittenError(self.as_given)
        self.as_read = Inference(network_of(model.source), model.sizes, all_values=True)
        self._name = f"{PurePath(model.name).stem}_shrunk.onnx"
        self.location = re.sub(r"[^A-Za-z0-9_-]", "_", PurePath(self._name).stem) + ".onnx.data"
        structure = self.as_read.network.model
        is_blocked = any(op.domain == nchwc.DOMAIN for op in self.as_read.network.main.walk())
        self._tied_to = "the kind of processor on which ONNX Runtime saved the original." if is_blocked else ""
        self.weight_bytes = sum(map(weights.size_of, weights.tensors_of(structure)))
        self.least_moved = max(LEAST_MOVED, int(LEAST_MOVED_SHARE * self.as_given.ram.total))
        movable = sum(map(weights.size_of, weights.movable(structure)))
        # A model that has files of weights already keeps just those.
        self.can_move = movable >= self.least_moved and not weights.weight_files(structure)

    def original(self) -> Rewritten:
        return self._described(Rewritten(b"", self.as_given, recipe=FileRecipe(self.as_read)))

    def with_weights_beside(self) -> Rewritten:
        return self._draft(load_structure(self.model.source), FileRecipe(self.as_read, is_beside=True))

    def rewritten(self, recipe: FileRecipe) -> Rewritten:
        """With the means that cost nothing, since only then does the figure show what a cut gains."""
        model = ModelProto()
        model.CopyFrom(recipe.inference.network.model)
        return self.under(self._draft(model, recipe._replace(is_beside=self.can_move)), NO_PATTERN)

    def under(self, rewritten: Rewritten, *session: str) -> Rewritten:
        """The same file, with the user's session options and these."""
        options = replace(rewritten.plan.options, session=tuple(dict.fromkeys((*self._planning.session, *session))))
        runtime = runtime_for(rewritten.plan.model, options.setup)
        changed = replace(rewritten.plan, options=options, runtime=runtime)
        recipe = recipe_of(rewritten)._replace(measured=None)
        return self._described(rewritten._replace(plan=changed, recipe=recipe, measured=None))

    def computed(self, rewritten: Rewritten) -> Rewritten:
        """With the figure that it had before any measurement."""
        return self.under(rewritten, *rewritten.plan.options.session)

    def observed(self, rewritten: Rewritten, measured: Measured) -> Rewritten:
        return rewritten._replace(
            plan=with_measurement(rewritten.plan, measured, judges=self.judges_by_running),
            recipe=recipe_of(rewritten)._replace(measured=measured),
            measured=Observation(measured.peak, measured.seconds),
        )

    def finished(self, rewritten: Rewritten) -> Rewritten:
        """With the weights and the plan."""
        recipe = recipe_of(rewritten)
        if recipe.is_finished:
            return rewritten
        if recipe.is_beside:
            model, data = ModelProto(), {self.location: self._apart[1]}
            model.CopyFrom(self._apart[0])
        else:
            model, data = load_whole(self.model.source), {}
        model = Network(model).model if recipe.draft else model
        done = rewritten._replace(weights=data, recipe=recipe._replace(is_finished=True))
        whole = self._with_plan(self._planned(_edited(model, recipe), rewritten.plan.options), done)
        if not (recipe.draft or recipe.is_beside) and whole.plan.ram.total > self.computed(rewritten).plan.ram.total:
            # The plan's own bytes count too, and are not worth needing more.
            return done._replace(content=self.model.source.content[:])
        return self.observed(whole, recipe.measured) if recipe.measured else whole

    def saved(self, unsaved: Rewritten, content: bytes, data: bytes, tied_to: str) -> Rewritten:
        """The file that the runtime has made of `unsaved`. An `InputError` if it cannot be planned."""
        session = (*unsaved.plan.options.session, NO_OPTIMISATION)
        recipe = recipe_of(unsaved)._replace(is_beside=bool(data), unsaved=unsaved, tied_to=tied_to, measured=None)
        done = unsaved._replace(recipe=recipe, weights={self.location: data} if data else {}, measured=None)
        return self._described(self._with_plan(self._planned(content, replace(self._planning, session=session)), done))

    @cached_property
    def _apart(self) -> tuple[ModelProto, bytes]:
        """All files with weights beside them share these."""
        whole = load_whole(self.model.source)
        data = weights.move_beside(whole, self.location)
        return ModelProto.FromString(encoded(whole)), data  # a message keeps the memory of its cleared fields

    def _draft(self, model: ModelProto, recipe: FileRecipe) -> Rewritten:
        if recipe.is_beside:
            weights.mark_as_beside(model, self.location)
        content = _edited(model, recipe)
        pieces = recipe.draft.pieces if recipe.draft else {}
        return self._described(Rewritten(content, self._planned(content, self._planning), pieces, recipe=recipe))

    def _planned(self, content: bytes, options: Options) -> Plan:
        source = Source(self._name, content, self.model.path, "onnx")
        return plan(load(source, **vars(remaining_sizes(source, self.model.sizes))), options, stop=self.stop)

    def _with_plan(self, made: Plan, rewritten: Rewritten) -> Rewritten:
        if not embedding_objection(made):
            made = self._planned(embed(made).content, made.options)
        return rewritten._replace(content=made.model.source.content[:], plan=made)

    def _described(self, rewritten: Rewritten) -> Rewritten:
        recipe, session, sizes = recipe_of(rewritten), rewritten.plan.options.session, self.model.sizes
        fixes_sizes = bool(recipe.draft and (sizes.dims or sizes.shapes))
        added = set(session) - set(self._planning.session)
        means = {
            "weights beside the file": recipe.is_beside,
            "no memory pattern": NO_PATTERN in added,
            "no prepacking": NO_PREPACKING in added,
            "optimised ahead of time": recipe.unsaved is not None,
            "shapes worked out beforehand": recipe.draft is not None and not recipe.is_cut,
            "sizes fixed": fixes_sizes,
        }
        tied_to = recipe.tied_to or self._tied_to
        lines = tuple(settings_of(rewritten).lines()) if session else ()
        return rewritten._replace(usage=FileUsage(tuple(filter(means.get, means)), lines, fixes_sizes, tied_to))


def _edited(model: ModelProto, recipe: FileRecipe) -> bytes:
    if recipe.draft:
        apply_draft(model, recipe.draft)
        fix_sizes(model, recipe.inference)
    drop_plan(model)
    return encoded(model)
