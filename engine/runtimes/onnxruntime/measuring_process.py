"""What the fresh process of `measuring.py` runs. It imports nothing of memplan, and does what a user's program does."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

QUIET_RUNS = 3  # in a row without growth end the measurement
MOST_RUNS = 24
_NO_GROWTH = 2**17  # bytes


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
    """The fields of `Measured`. `shared` gives outputs a buffer; even an empty one has all buffers bound."""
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
    held: list[object] = []
    sizes: list[int] = []
    while len(seconds) <= QUIET_RUNS or (len(seconds) < MOST_RUNS and sizes[-1] - sizes[-1 - QUIET_RUNS] > _NO_GROWTH):
        started = time.process_time()
        held[:] = [session.run(None, arrays) if shared is None else _run_bound(session, inputs, arrays, shared)]
        seconds.append(time.process_time() - started)
        sizes.append(_resident("VmRSS"))
        if not holds:
            held.clear()
    return _resident("VmHWM") - start, loading, loaded, min(seconds)


def _run_bound(session: Any, inputs: list[_Input], arrays: dict[str, np.ndarray], shared: dict[str, str]) -> Any:
    binding = session.io_binding()
    buffers = {each.name: ("cpu", 0, each.dtype, each.shape, arrays[each.name].ctypes.data) for each in inputs}
    for each in session.get_inputs():
        binding.bind_input(each.name, *buffers[each.name])
    for name in dict.fromkeys(output.name for output in session.get_outputs()):
        binding.bind_output(name, *(buffers[shared[name]] if name in shared else ()))
    session.run_with_iobinding(binding)
    return binding


def _resident(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])
