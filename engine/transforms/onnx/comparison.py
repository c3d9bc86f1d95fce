"""Running the original and the rewritten model in ONNX Runtime, and judging the difference.

Kernels may sum a piece in another order than the whole, so floats can differ in their last bits. The layers that follow
can magnify that, above all where they quantise. A larger difference is therefore traced: each region runs once more on
the original's own values, and must then be right by itself.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

from engine.base.names import Names
from engine.deploy.onnx.runtime import Data, RuntimeRefusalError, Session
from engine.formats.onnx.network import Network
from engine.formats.onnx.protos import defined_in, graphs_in
from engine.runtimes.onnxruntime.settings import Settings
from engine.transforms.onnx.differences import QUANTISED_ROUNDING, ComparedTensors, Deviation, Values, differences
from engine.transforms.onnx.unsigned import SHIFT
from engine.transforms.rewriter import Comparison

OPTIMISED_SLACK = 10
NOISE_SLACK = 2  # two draws of the same rounding noise differ in their largest element
MOST_TRIALS = 3


class ModelToRun(NamedTuple):
    content: bytes
    folder: Path  # of its weights
    settings: Settings


class ComparedModels(NamedTuple):
    original: ModelToRun
    edited: ModelToRun | None  # the model with other nodes, before the runtime optimised it; None if no node changed
    shipped: ModelToRun
    fixed_sizes: Mapping[str, tuple[int, ...]]  # the shapes of the inputs, where the original leaves some open


class Trial(NamedTuple):
    inputs: Values
    expected: Values


def compare(
    tensors: ComparedTensors,
    models: ComparedModels,
    samples: Sequence[Mapping[str, np.ndarray]],
    trials: int,
    are_from_user: bool,
) -> Comparison:
    """Runs in a process of its own. It takes the first `trials` samples that the original accepts."""
    comparer = _Comparer(tensors, models)
    try:
        comparer.run_original(samples, trials)
    except RuntimeRefusalError as error:
        return Comparison(None, f"The models were not compared: ONNX Runtime cannot run the original. {error}")
    try:
        return comparer.judge("your inputs" if are_from_user else "seeded inputs")
    except RuntimeRefusalError as error:
        return Comparison(False, f"ONNX Runtime runs the original, but not the new model. {error}")


class _Comparer:
    def __init__(self, tensors: ComparedTensors, models: ComparedModels) -> None:
        self.tensors, self.models = tensors, models
        self.outputs = {name: name for name in tensors.outputs}
        self.trials: list[Trial] = []
        self.as_deployed: list[Values] = []

    def run_original(self, samples: Sequence[Mapping[str, np.ndarray]], trials: int) -> None:
        """It may refuse some inputs, such as a length that is out of range."""
        original = self.models.original
        session = _as_written(Network(self._parsed(original)).model, original.folder, self.tensors.ends)
        refusals = []
        for sample in samples:
            inputs = {name: Data.of(array) for name, array in sample.items()}
            try:
                results = session.run(inputs)
                self.trials.append(Trial(inputs, {name: self._as_rewritten(name, results[name]) for name in results}))
            except RuntimeRefusalError as error:
                refusals.append(error)
            if len(self.trials) == trials:
                break
        if not self.trials:
            raise refusals[0]
        del session
        self.as_deployed = self._deployed(original)

    def judge(self, inputs: str) -> Comparison:
        tensors, expected = self.tensors, [trial.expected for trial in self.trials]
        plain, wrong = self._node_by_node(expected)
        shipped = self._deployed(self.models.shipped)
        deployed = differences(self.as_deployed, shipped, self.outputs)
        own = differences(expected, self.as_deployed, self.outputs)
        # The runtime's optimisations change the rounding throughout, so only a gross fault of theirs can be told.
        limit = OPTIMISED_SLACK * tensors.float_rounding
        if tensors.has_steps or any(map(tensors.is_too_large, plain)):
            # What rounding alone is seen to do to the same outputs.
            noise = max((each.share for each in (*own, *plain) if each.tensor in self.outputs), default=0)
            limit = max(limit, QUANTISED_ROUNDING, NOISE_SLACK * noise)
        of_the_rewrite = deployed
        if self.models.fixed_sizes and any(map(tensors.is_too_large, deployed)):
            # With fixed sizes the runtime fuses other nodes, in the original too.
            fixed = self._deployed(self.models.original, self.models.fixed_sizes)
            of_the_rewrite = min(deployed, differences(fixed, shipped, self.outputs), key=max)
        wrong += [each for each in of_the_rewrite if each.share > limit]
        if wrong:
            return Comparison(False, f"{max(wrong)}, which is more than rounding")
        plain = [each for each in plain if each.tensor in self.outputs] or plain
        largest = max((*deployed, *plain))
        how = "with and without its optimisations" if self.models.edited else "each with its own options"
        sentences = [
            f"Both models ran in ONNX Runtime on {inputs}, {how}.",
            f"The largest difference: {largest}." if largest.amount else "The largest difference is 0.",
        ]
        if tensors.is_too_large(largest):
            sentences.append(
                "This model magnifies rounding, so check its accuracy on your own data: the runtime's optimisations "
                f"alone change the original's results by {_most(own)}."
            )
            if of_the_rewrite is not deployed:
                sentences.append(f"From the original with its sizes fixed, it differs by {_most(of_the_rewrite)}.")
            if plain:
                sentences.append(f"Each region is right, and without the optimisations it differs by {_most(plain)}.")
        if tensors.is_partial:
            sentences.append("Strings, maps and tensors that depend on random operators were not compared.")
        return Comparison(True, " ".join(sentences))

    def _node_by_node(self, expected: Sequence[Values]) -> tuple[list[Deviation], list[Deviation]]:
        """Without optimisations: all differences, and those for which a region is itself to blame."""
        edited, ends = self.models.edited, self.tensors.ends
        if edited is None:
            return [], []
        model, compared = self._parsed(edited), self.outputs | {name: name for name in ends}
        found = differences(expected, self._results(_as_written(model, edited.folder, ends)), compared)
        if not any(map(self.tensors.is_too_large, found)):
            return found, []
        renamed = _detach(model, {name: self.tensors.dtypes[name] for name in ends})
        results = self._results(_as_written(model, edited.folder, renamed.values()), ends)
        return found, list(filter(self.tensors.is_too_large, differences(expected, results, compared | renamed)))

    def _deployed(self, file: ModelToRun, shapes: Mapping[str, tuple[int, ...]] = {}) -> list[Values]:
        if not self.outputs:
            return [{} for _ in self.trials]
        model = self._parsed(file)
        for value in model.graph.input:
            if value.name in shapes:
                value.type.CopyFrom(helper.make_tensor_type_proto(value.type.tensor_type.elem_type, shapes[value.name]))
        return self._results(Session(model, file.folder, settings=file.settings))

    def _parsed(self, file: ModelToRun) -> ModelProto:
        model = ModelProto.FromString(file.content)
        for index in reversed(range(len(model.graph.output))):
            if model.graph.output[index].name in self.tensors.objects:
                del model.graph.output[index]
        return model

    def _results(self, session: Session, fed: Collection[str] = ()) -> list[Values]:
        """One for each trial. The tensors in `fed` are inputs, and get the values that they had in the original."""
        return [session.run({**inputs, **{name: values[name] for name in fed}}) for inputs, values in self.trials]

    def _as_rewritten(self, name: str, data: Data) -> Data:
        """An `int8` tensor may have become `uint8`."""
        dtype = self.tensors.dtypes[name]
        return data if dtype == data.dtype else Data(dtype, data.shape, data.raw ^ np.uint8(SHIFT))


def _as_written(model: ModelProto, folder: Path, exposed: Iterable[str]) -> Session:
    """It runs each node as it is written, and gives these tensors as outputs too."""
    present = [value.name for value in model.graph.output]
    model.graph.output.extend(ValueInfoProto(name=name) for name in exposed if name not in present)
    session = Session(model, folder)
    del model.graph.output[len(present) :]
    return session


def _detach(model: ModelProto, dtypes: Mapping[str, int]) -> dict[str, str]:
    """Makes an input of each of these tensors. What the model computes for it gets a new name, which is returned."""
    names = Names(taken=(name for graph in graphs_in(model.graph) for name in defined_in(graph)))
    renamed = {name: names.claim(name) for name in dtypes}
    for node in model.graph.node:
        node.output[:] = [renamed.get(name, name) for name in node.output]
    for value in model.graph.output:
        value.name = renamed.get(value.name, value.name)
    model.graph.input.extend(helper.make_tensor_value_info(name, dtype, None) for name, dtype in dtypes.items())
    return renamed


def _most(found: Iterable[Deviation]) -> str:
    return f"{max((each.amount for each in found), default=0):.2g}"
