"""Running a compiler, or what it has built, within limits."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

from engine.base.processes import SECONDS_AFTER_STOP, OutOfTimeError, UnfinishedError

_POLL_SECONDS = 0.02
# No core file, and an end to a loop even if this process is killed outright.
_LIMITED = 'ulimit -c 0; ulimit -t "$0"; exec "$@"'


class Outcome(NamedTuple):
    status: int  # negative for a signal
    log: str


@contextmanager
def started(
    command: Sequence[str], folder: Path, seconds: float, stop: Event | None = None
) -> Iterator[Callable[[], Outcome]]:
    """Gives a function that waits for the end, and fails as `processes.call` does.

    When the block ends in any way, the command is gone with all that it started. Its temporary files lie in `folder`.
    """
    start, patience = time.monotonic(), SECONDS_AFTER_STOP if stop and stop.is_set() else 0
    with (
        (folder / "log").open("w+", errors="replace") as log,
        subprocess.Popen(
            ["/bin/sh", "-c", _LIMITED, str(int(2 * seconds) + 1), *command],
            cwd=folder,
            env=os.environ | {"TMPDIR": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as child,
    ):

        def wait() -> Outcome:
            while child.poll() is None:
                elapsed = time.monotonic() - start
                if stop and stop.is_set() and elapsed > patience:
                    raise UnfinishedError("it was stopped")
                if elapsed > seconds:
                    raise OutOfTimeError(f"it did not finish in {seconds:.0f} s")
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
            if -child.returncode in (signal.SIGKILL, signal.SIGTERM):
                raise UnfinishedError("its process was killed, perhaps for want of memory")
            if -child.returncode in (signal.SIGXCPU, signal.SIGXFSZ):
                raise UnfinishedError("it passed this computer's limit on time or on the size of a file")
            log.seek(0)
            return Outcome(child.returncode, log.read())

        try:
            yield wait
        finally:
            if child.returncode is None:  # until it is waited for, its number cannot be anyone else's
                with suppress(OSError):  # macOS refuses if all have just ended
                    os.killpg(child.pid, signal.SIGKILL)
