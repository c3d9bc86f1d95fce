"""The resident memory that ONNX Runtime really takes for a model, from opening the file through repeated runs."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper

from engine.base.errors import InputError, about
from engine.formats.onnx.reader import inference_of
from engine.formats.onnx.samples import sample_inputs
from engine.ir.model import Sizes
from engine.ir.source import Source
from engine.runtimes.onnxruntime.settings import DEFAULTS, Settings

LEAST_RUNS = 4  # the second takes the memory pattern, and the next two may still move the results
MOST_RUNS = 12
ENOUGH_SECONDS = 1.0  # of processor time, after which no more than the least runs are made
MOST_SECONDS = 600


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
) -> Measured:
    """Without `inputs`, seeded ones are tried until the model runs. `shared` has outputs to write over an input."""
    with about(source.name), tempfile.TemporaryDirectory(prefix="memplan-") as name:
        if sys.platform != "linux":
            raise InputError("needs Linux, which reports the peak of a process", option="measure")
        if not find_spec("onnxruntime"):
            raise InputError('needs ONNX Runtime; install it with: pip install ".[run-onnx]"', option="measure")
        folder = Path(name)
        (folder / "model.onnx").write_bytes(source.content)
        weights = source.path.parent.resolve() if source.path else folder
        failures = []
        for trial in [inputs] if inputs is not None else sample_inputs(inference_of(source, sizes), seed=0):
            try:
                return _in_fresh_process(folder, weights, settings, trial, shared or {})
            except RunFailedError as error:
                failures.append(error)
        raise failures[0]


def _in_fresh_process(
    folder: Path, weights: Path, settings: Settings, inputs: Mapping[str, np.ndarray], shared: Mapping[str, str]
) -> Measured:
    listed = []
    for index, (name, array) in enumerate(inputs.items()):
        np.save(file := folder / f"{index}.npy", array if array.dtype.isbuiltin == 1 else _packed(array))
        listed.append((name, str(file), helper.np_dtype_to_tensor_dtype(array.dtype), array.shape))
    request = {
        "model": str(folder / "model.onnx"),
        "folder": str(weights),
        "options": settings.lines(),
        "inputs": listed,
        "shared": dict(shared),
        "binds": bool(shared) or any(array.dtype.isbuiltin != 1 for array in inputs.values()),
        "least_runs": LEAST_RUNS,
        "most_runs": MOST_RUNS,
        "seconds": ENOUGH_SECONDS,
    }
    (folder / "request.json").write_text(json.dumps(request))
    command = [
        sys.executable,
        "-P",
        str(Path(__file__).with_name("measuring_process.py")),
        str(folder / "request.json"),
    ]
    done = subprocess.run(command, capture_output=True, check=False, timeout=MOST_SECONDS)
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RunFailedError(f"ONNX Runtime cannot run it: {last_line or f'it ended with status {done.returncode}'}")
    return Measured(*json.loads(done.stdout))


def _packed(array: np.ndarray) -> np.ndarray:
    return np.frombuffer(numpy_helper.from_array(array).raw_data, dtype=np.uint8)
