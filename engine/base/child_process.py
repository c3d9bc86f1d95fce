"""The script that `processes.call` starts: PARENT_PID SECONDS. It reads a pickled call, and writes the outcome."""

import ctypes
import faulthandler
import os
import pickle
import resource
import signal
import sys
from pkgutil import resolve_name

_PR_SET_PDEATHSIG = 1
_SPARE_SECONDS = 30


def _end_with(parent: int, seconds: float) -> None:
    """For a parent that is killed outright. Neither way needs Python's lock, which a looping kernel may hold."""
    faulthandler.dump_traceback_later(seconds + _SPARE_SECONDS, exit=True)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        sys.exit(1)


def _main() -> None:
    _end_with(int(sys.argv[1]), float(sys.argv[2]))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports on the model, and leaves a temporary file
    sys.tracebacklimit = 0  # standard error becomes part of a message
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a runtime prints must not mix with the answer
    sys.path[:] = pickle.load(sys.stdin.buffer)
    try:
        function, arguments = pickle.load(sys.stdin.buffer)
        if isinstance(function, str):
            function = resolve_name(function)
        outcome: tuple[object, Exception | None] = function(*arguments), None
    except MemoryError:
        outcome = None, MemoryError()
    except Exception as error:
        if not type(error).__module__.startswith("engine."):
            raise
        outcome = None, error
    with answer:
        pickle.dump(outcome, answer)
    os._exit(0)  # a runtime's clean-up can only take time, or crash


if __name__ == "__main__":
    _main()
