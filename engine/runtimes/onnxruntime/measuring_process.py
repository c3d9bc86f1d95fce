"""What the fresh process of `measuring.py` runs. It imports nothing of memplan, and does what a user's program does."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

LEAST_RUNS = 4  # the second takes the memory pattern, and the next two may still move the results
MOST_RUNS = 12
ENOUGH_SECONDS = 1.0  # of processor time, after which no more than the least runs are made


class _Input(NamedTuple):
    name: str
    file: str
    dtype: int
    shape: tuple[int, ...]


def run(
    model: str,
    weights: str,
    lines: list[str],
    listed: list[tuple[Any, ...]],
    shared: dict[str, str] | None,
    holds: bool,
) -> tuple[int, int, int, float]:
    """The fields of `Measured`. With `shared`, even an empty one, the buffers are bound instead of passed."""
    inputs = [_Input(*each) for each in listed]
    scope: dict[str, Any] = {"onnxruntime": onnxruntime}
    start = _resident("VmRSS")
    exec("\n".join(lines), scope)  # the very lines that the user is given
    options = scope["options"]
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # waiting would count as work
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", weights)
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
    loading, loaded = _resident("VmHWM") - start, _resident("VmRSS") - start
    arrays = {each.name: np.load(each.file) for each in inputs}
    seconds: list[float] = []
    held = []
    while len(seconds) < LEAST_RUNS or (len(seconds) < MOST_RUNS and sum(seconds) < ENOUGH_SECONDS):
        started = time.process_time()
        held[:] = [session.run(None, arrays) if shared is None else _run_bound(session, inputs, arrays, shared)]
        seconds.append(time.process_time() - started)
        if not holds:
            held.clear()
    return _resident("VmHWM") - start, loading, loaded, min(seconds)


def _run_bound(session: Any, inputs: list[_Input], arrays: dict[str, np.ndarray], shared: dict[str, str]) -> Any:
    binding = session.io_binding()
    buffers = {each.name: ("cpu", 0, each.dtype, each.shape, arrays[each.name].ctypes.data) for each in inputs}
    for name, buffer in buffers.items():
        binding.bind_input(name, *buffer)
    for name in dict.fromkeys(output.name for output in session.get_outputs()):
        binding.bind_output(name, *(buffers[shared[name]] if name in shared else ()))
    session.run_with_iobinding(binding)
    return binding


def _resident(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])
