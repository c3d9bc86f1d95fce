"""The resident memory that ONNX Runtime really takes for a model, from opening the file through repeated runs."""

import sys
import threading
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper

from engine.base.errors import InputError, about
from engine.base.processes import CrashedError, RunSize, UnfinishedError, call, temporary_folder
from engine.formats.onnx.external import require_external_data
from engine.formats.onnx.facts import OBJECTS
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.plausible import plausible_inputs
from engine.formats.onnx.reader import graph_of, inference_of
from engine.ir.model import Sizes
from engine.ir.source import Source
from engine.runtimes.onnxruntime.memory import estimate
from engine.runtimes.onnxruntime.settings import DEFAULTS, Settings
from engine.runtimes.onnxruntime.state import copied_state

_LOADING_PARTS = ("session", "weights", "mapped tables", "loading", "start-up")
_MOST_TRIALS = 8


class Measured(NamedTuple):
    """Bytes above the resident memory of a process that has only imported ONNX Runtime."""

    peak: int
    loading: int  # the peak until the session is there
    loaded: int  # what is resident then
    seconds: float  # the processor time of the quickest run


class RunFailedError(InputError):
    """ONNX Runtime could not load or run the model."""


def measure(
    source: Source,
    sizes: Sizes,
    settings: Settings = DEFAULTS,
    inputs: Mapping[str, np.ndarray] | None = None,
    shared: Mapping[str, str] | None = None,
    stop: threading.Event | None = None,
    *,
    holds_results: bool = True,
) -> Measured:
    """Without `inputs`, seeded ones are tried until the model runs. `shared` is the state, by output.

    As in most loops, the results of a run are held until the next are there. `UnfinishedError` means that the run was
    too large to start, was stopped, or did not end.
    """
    with about(source.name), temporary_folder() as folder:
        if sys.platform != "linux":
            raise InputError("needs Linux, which reports the peak of a process", option="measure")
        if not find_spec("onnxruntime"):
            raise InputError('needs ONNX Runtime; install it with: pip install ".[run-onnx]"', option="measure")
        inference = inference_of(source, sizes)
        weights = source.path.parent.resolve() if source.path else folder
        require_external_data(inference.network.model, weights, "measure")
        parts = estimate(graph_of(inference), inference, settings, shared or {}, len(source.content)).parts
        loading = sum(parts.get(name, 0) for name in _LOADING_PARTS)
        size = RunSize(sum(parts.values()) - loading, loading)
        if size.objection:
            raise UnfinishedError(size.objection)
        (model := folder / "model.onnx").write_bytes(source.content)
        failures: list[CrashedError] = []
        for trial in [inputs] if inputs is not None else plausible_inputs(inference, seed=0):
            buffers, targets = _with_state(trial, shared or {}, inference)
            bound = targets if targets or not _numpy_has_types(inference) else None
            arguments = str(model), str(weights), settings.lines(), _saved(buffers, folder), bound, holds_results
            try:
                return Measured(*call(f"{__name__}_process:run", *arguments, size=size, stop=stop))
            except CrashedError as error:
                failures.append(error)
            if len(failures) == _MOST_TRIALS:
                break
        raise RunFailedError(f"ONNX Runtime cannot run it: {failures[0]}") from failures[0]


def _with_state(
    inputs: Mapping[str, np.ndarray], state: Mapping[str, str], inference: Inference
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The caller's buffers, and by output the one that it is written to: its input's, or else a second one."""
    buffers, targets, copied = dict(inputs), {}, copied_state(state, inference.network.main)
    for new, old in state.items():
        if new != old and not (fact := inference.facts[new]).bounded:
            targets[new] = new if new in copied else old
            buffers[targets[new]] = np.zeros(fact.shape, helper.tensor_dtype_to_np_dtype(fact.dtype))
    return buffers, targets


def _numpy_has_types(inference: Inference) -> bool:
    main = inference.network.main
    dtypes = {inference.facts[name].dtype for name in (*main.inputs, *main.outputs)} - {OBJECTS}
    return all(helper.tensor_dtype_to_np_dtype(dtype).isbuiltin == 1 for dtype in dtypes)


def _saved(inputs: Mapping[str, np.ndarray], folder: Path) -> Iterable[tuple[object, ...]]:
    """In files, since unpickling would leave freed memory in the process for the runtime to reuse."""
    listed = []
    for index, (name, array) in enumerate(inputs.items()):
        if array.dtype.kind in "OU":
            dtype, content = OBJECTS, array.astype(str)
        else:
            dtype, content = helper.np_dtype_to_tensor_dtype(array.dtype), array
            if array.dtype.isbuiltin != 1:
                content = np.frombuffer(numpy_helper.from_array(array).raw_data, dtype=np.uint8)
        np.save(file := folder / f"{index}.npy", np.asarray(content, order="C"))
        listed.append((name, str(file), dtype, array.shape))
    return listed
