"""Every run that shrinking makes. Each is sized first, and has a bounded process of its own that can be stopped."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from engine.base.errors import InputError
from engine.base.processes import CrashedError, RunSize, UnfinishedError, call, temporary_folder
from engine.deploy.onnx.runtime import require_runtime
from engine.formats.onnx.external import require_external_data
from engine.formats.onnx.plausible import plausible_inputs
from engine.ir.source import Source
from engine.runtimes.onnxruntime.measuring import Measured, RunFailedError, measure
from engine.transforms.onnx.comparison import MOST_TRIALS, ComparedModels, ModelToRun, compare
from engine.transforms.onnx.differences import compared_tensors
from engine.transforms.onnx.files import FileMaker, recipe_of, settings_of
from engine.transforms.onnx.flow import stored_size
from engine.transforms.onnx.saving import SavedModel, optimised
from engine.transforms.rewriter import Comparison, Rewritten

MOST_SAMPLES = 12  # sets of inputs that are tried, as a model may refuse some
_COPIES_OF_WEIGHTS = 4  # on their way, parsed, encoded again and in the session
_COPIES_OF_INPUTS = 4
_COPIES_OF_RESULTS = 6  # of each trial: one for each session, and the floats in which they are compared
_MOST_SAVED = 2**30  # bytes of weights; the saved model must pass through one protobuf message


class Runner:
    def __init__(self, maker: FileMaker, seed: int, stop: threading.Event) -> None:
        self._maker, self._model, self._seed, self._stop = maker, maker.model, seed, stop
        self._folder = (self._model.path or Path("model")).resolve().parent
        self.user_inputs: Mapping[str, np.ndarray] | None = None
        self._accepted: Mapping[str, np.ndarray] | None = None  # inputs on which the original has run
        self._unfinished = ""  # why a run of the original did not end

    @cached_property
    def _obstacle(self) -> str:
        """Why nothing can be run, as a clause."""
        try:
            require_runtime()
        except InputError as error:
            return f"that {error.args[0]}"
        try:
            require_external_data(self._maker.as_read.network.model, self._folder)
        except InputError as error:
            return "their external data is not beside the model" if error.option else str(error.args[0])
        return self._size().objection or ""

    @cached_property
    def _samples(self) -> list[Mapping[str, np.ndarray]]:
        if self.user_inputs is not None:
            return [self.user_inputs]
        return list(islice(plausible_inputs(self._maker.as_read, self._seed), MOST_SAMPLES))

    def measure_original(self, original: Rewritten) -> Measured | str:
        """Or a clause on why it cannot be measured."""
        if self._obstacle:
            return self._obstacle
        refusals = []
        try:
            for inputs in self._samples:
                try:
                    measured = self._measure(self._model.source, original, inputs)
                except RunFailedError as error:
                    refusals.append(str(error.args[0]))
                else:
                    self._accepted = inputs
                    return measured
        except UnfinishedError as error:
            self._unfinished = str(error)
            return self._unfinished
        except InputError as error:
            return f"that {error.args[0]}" if error.option else str(error.args[0])
        if self.user_inputs is not None:
            raise InputError(f"are of no use with the original: {refusals[0]}", option="inputs")
        return refusals[0]

    def measure(self, rewritten: Rewritten) -> Measured | None:
        """On the inputs that the original has run on. None if this one does not run."""
        assert self._accepted is not None
        with self._folder_of(rewritten) as folder:
            source = replace(rewritten.plan.model.source, path=folder / "model.onnx")
            try:
                return self._measure(source, rewritten, self._accepted)
            except (RunFailedError, UnfinishedError):
                return None

    def optimised(self, rewritten: Rewritten) -> SavedModel | None:
        if self._maker.weight_bytes > _MOST_SAVED:
            return None
        size = RunSize(0, 2 * _COPIES_OF_WEIGHTS * self._maker.weight_bytes)  # float16 may be widened
        with self._folder_of(rewritten) as folder, temporary_folder() as scratch:
            request = rewritten.content, folder, scratch, self._maker.location, self._maker.least_moved
            try:
                saved: SavedModel = call(optimised, *request, size=size, stop=self._stop)
            except (CrashedError, UnfinishedError, InputError):
                return None
        return saved

    def compare(self, rewritten: Rewritten, ends: Sequence[str]) -> Comparison:
        recipe = recipe_of(rewritten)
        if cause := self._obstacle or self._unfinished:
            return Comparison(None, f"The models were not compared: {cause}.")
        if recipe.measured and not rewritten.usage.means and not recipe.draft:
            return Comparison(True, "No operator or weight is changed, and the model ran in ONNX Runtime.")
        checked = compared_tensors(recipe.inference, ends, quantises=recipe.quantises)
        if not (checked.outputs or checked.ends):
            return Comparison(None, "The models were not compared: their results are random, or are no tensors.")
        compared = (*checked.outputs, *checked.ends)
        trials = next((count for count in range(MOST_TRIALS, 1, -1) if not self._size(compared, count).objection), 1)
        portable = recipe.unsaved or rewritten
        try:
            with self._folder_of(rewritten) as folder, self._folder_of(portable if recipe.unsaved else None) as other:
                edited = ModelToRun(portable.content, other if recipe.unsaved else folder, settings_of(portable))
                contenders = ComparedModels(
                    original=ModelToRun(
                        self._model.source.content[:], self._folder, settings_of(self._maker.original())
                    ),
                    edited=edited if recipe.draft else None,
                    shipped=ModelToRun(rewritten.content, folder, settings_of(rewritten)),
                    fixed_sizes=self._fixed_inputs() if rewritten.usage.fixes_sizes else {},
                )
                size = self._size(compared, trials)
                request = checked, contenders, self._samples if not size.objection else [], trials
                found: Comparison = call(compare, *request, self.user_inputs is not None, size=size, stop=self._stop)
        except (CrashedError, UnfinishedError) as error:
            return Comparison(None, f"The models were not compared: {error}.")
        except InputError as error:
            return Comparison(None, f"The models were not compared: {error.args[0]}.")
        return found

    def _fixed_inputs(self) -> dict[str, tuple[int, ...]]:
        inference = self._maker.as_read
        facts = {name: inference.facts[name] for name in inference.network.main.inputs}
        return {name: tuple(map(int, fact.shape)) for name, fact in facts.items() if not fact.bounded}

    def _measure(self, source: Source, rewritten: Rewritten, inputs: Mapping[str, np.ndarray]) -> Measured:
        """Where the measurement is the figure, it is the worse of the two ways in which a loop treats its results."""
        plan = rewritten.plan
        assert plan.program
        request = source, plan.model.sizes, settings_of(rewritten), inputs, plan.program.graph.state
        ways = (True, False) if self._maker.judges_by_running else (True,)
        return max(measure(*request, stop=self._stop, holds_results=holds) for holds in ways)

    def _size(self, compared: Sequence[str] = (), trials: int = 1) -> RunSize:
        inference = self._maker.as_read
        inputs = sum(stored_size(inference.facts[name]) for name in inference.network.main.inputs)
        results = sum(stored_size(inference.facts[name]) for name in compared)
        run = 2 * self._maker.as_given.peak  # without its optimisations, the runtime holds more than the plan does
        tensors = run + trials * (_COPIES_OF_INPUTS * inputs + _COPIES_OF_RESULTS * results)
        return RunSize(tensors, _COPIES_OF_WEIGHTS * self._maker.weight_bytes)

    @contextmanager
    def _folder_of(self, rewritten: Rewritten | None) -> Iterator[Path]:
        """Where its weights are, for as long as a run takes."""
        if not (rewritten and rewritten.weights):
            yield self._folder
            return
        with temporary_folder() as folder:
            for location, data in rewritten.weights.items():
                (folder / location).write_bytes(data)
            yield folder
