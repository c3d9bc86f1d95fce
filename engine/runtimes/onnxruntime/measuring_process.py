"""The fresh process of `measuring.py`. It imports nothing of memplan, and does only what a user's program does."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime


def _resident(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])


def _run_bound(session: Any, arrays: dict[str, np.ndarray], request: dict[str, Any]) -> Any:
    """For state that is updated where it lies, and for element types that numpy lacks."""
    binding = session.io_binding()
    buffers = {name: ("cpu", 0, dtype, shape, arrays[name].ctypes.data) for name, _, dtype, shape in request["inputs"]}
    for name, buffer in buffers.items():
        binding.bind_input(name, *buffer)
    for name in dict.fromkeys(output.name for output in session.get_outputs()):
        binding.bind_output(name, *buffers.get(request["shared"].get(name), ()))
    session.run_with_iobinding(binding)
    return binding


def _main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text())
    scope: dict[str, Any] = {"onnxruntime": onnxruntime}
    start = _resident("VmRSS")
    exec("\n".join(request["options"]), scope)  # the very lines that the user is given
    options = scope["options"]
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # waiting would count as work
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", request["folder"])
    session = onnxruntime.InferenceSession(request["model"], options, ["CPUExecutionProvider"], enable_fallback=False)
    loading, loaded = _resident("VmHWM") - start, _resident("VmRSS") - start
    arrays = {name: np.load(file) for name, file, _, _ in request["inputs"]}
    seconds: list[float] = []
    highest = 0
    while len(seconds) < request["least_runs"] or (
        len(seconds) < request["most_runs"] and sum(seconds) < request["seconds"]
    ):
        started = time.process_time()
        # As in a user's loop, the last results live until the next ones are there.
        _results = _run_bound(session, arrays, request) if request["binds"] else session.run(None, arrays)
        seconds.append(time.process_time() - started)
        highest = max(highest, _resident("VmHWM"))
    json.dump([highest - start, loading, loaded, min(seconds)], sys.stdout)


if __name__ == "__main__":
    _main()
