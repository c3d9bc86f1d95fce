"""Running a model in a process of its own, since a runtime can crash, loop for ever or take all memory."""

import errno
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from engine.base.errors import InputError
from engine.base.limits import MAX_RUN_BYTES

LEAST_SECONDS = 60.0
MOST_SECONDS = 600.0
SECONDS_AFTER_STOP = 15.0
_SECONDS_PER_MEGABYTE = 20  # of tensors and weights; several times what the slowest kernels take
_POLL_SECONDS = 0.02
_CHILD = Path(__file__).with_name("child_process.py")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class UnfinishedError(Exception):
    """The run was too large to start, was stopped, or ran out of time or memory. It proves nothing either way.

    The message is a clause, such as "it did not finish in 60 s".
    """


class OutOfTimeError(UnfinishedError):
    pass


class CrashedError(Exception):
    """The process died, or a library in it raised an error. The message is a clause."""


class RunSize(NamedTuple):
    """The bytes that a run holds at once, with every copy that it keeps."""

    tensors: int
    weights: int = 0

    @property
    def objection(self) -> str | None:
        """Why such a run is not started."""
        if self.tensors > MAX_RUN_BYTES:
            return f"its tensors would take about {self.tensors:,} bytes, and a run may take {MAX_RUN_BYTES:,}"
        if sum(self) > _spare_memory():
            return f"it would take about {sum(self):,} bytes, and this computer can spare {_spare_memory():,}"
        return None

    @property
    def seconds(self) -> float:
        """Ample for the model's arithmetic, yet soon over for a small model whose loop never ends."""
        return min(LEAST_SECONDS + _SECONDS_PER_MEGABYTE * sum(self) / 1e6, MOST_SECONDS)

    @property
    def most_resident(self) -> int:
        """For what no estimate sees, such as a loop whose result grows."""
        return min(MAX_RUN_BYTES * 3 // 2 + 2 * self.weights, _spare_memory())


def call(
    function: str | Callable[..., Any],
    *arguments: object,
    size: RunSize,
    seconds: float | None = None,
    stop: threading.Event | None = None,
) -> Any:
    """What `function(*arguments)` returns in a fresh process, which is gone when this call ends in any way.

    Everything is pickled. "module:name" gives a function that this process need not import. An error of one of
    memplan's own classes is raised again here.

    Setting `stop` ends the run. If it is set already, it has ended a search whose result still deserves a short run.
    """
    if size.objection:
        raise UnfinishedError(size.objection)
    seconds = seconds or size.seconds
    patience = SECONDS_AFTER_STOP if stop and stop.is_set() else 0
    request = pickle.dumps(sys.path) + pickle.dumps((function, arguments))
    command, pipe = [sys.executable, "-P", str(_CHILD), str(os.getpid()), str(seconds)], subprocess.PIPE
    # In a session of its own, the child does not get the terminal's Ctrl-C: this process decides what that means.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as child:
        outputs: list[bytes] = []
        # A daemon, or a server that is ending would wait for a run in one of its threads.
        reader = threading.Thread(target=lambda: outputs.extend(child.communicate(request)), daemon=True)
        try:
            reader.start()
            start, most_resident = time.monotonic(), size.most_resident
            while reader.is_alive():
                elapsed = time.monotonic() - start
                if stop and stop.is_set() and elapsed > patience:
                    raise UnfinishedError("it was stopped")
                if elapsed > seconds:
                    raise OutOfTimeError(f"it did not finish in {seconds:.0f} s")
                if _resident(child.pid) > most_resident:
                    raise UnfinishedError(f"it took more than {most_resident:,} bytes of memory")
                time.sleep(_POLL_SECONDS)
        finally:
            child.kill()
            if reader.is_alive():
                reader.join()
    if not outputs:
        raise UnfinishedError("its result needs more memory than there is")
    return _result(child.returncode, *outputs)


@contextmanager
def demanded_by(option: str) -> Iterator[None]:
    """For a run that the user asked for: one that does not finish is an `InputError`."""
    try:
        yield
    except UnfinishedError as error:
        raise InputError(f"has no result: {error}", option=option) from error


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """It is removed at the end. Running out of room meanwhile is an `InputError` that names the way out."""
    with room_for_temporary_files(), tempfile.TemporaryDirectory(prefix="memplan-", ignore_cleanup_errors=True) as name:
        yield Path(name)


@contextmanager
def room_for_temporary_files() -> Iterator[None]:
    way_out = "make room, or set TMPDIR to another folder"
    try:
        folder = tempfile.gettempdir()
    except OSError as error:
        raise InputError(f"no temporary folder can be written to; {way_out}") from error
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise InputError(f"the temporary folder {folder} is full ({error.strerror}); {way_out}") from error


def _result(status: int, answer: bytes, log: bytes) -> Any:
    if status < 0 and -status in (signal.SIGKILL, signal.SIGTERM):
        raise UnfinishedError("its process was killed, perhaps for want of memory")
    if status < 0:
        raise CrashedError(f"it crashed with signal {-status}")
    if status or not answer:
        lines = [line.strip() for line in log.decode(errors="replace").splitlines() if line.strip()]
        raise CrashedError("; ".join(lines)[:400] or f"its process ended with status {status}")
    result, error = pickle.loads(answer)
    if isinstance(error, MemoryError):
        raise UnfinishedError("it needs more memory than there is")
    if error:
        raise error
    return result


def _spare_memory() -> int:
    """Half of the computer's memory, or of the container's."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory // 2


def _resident(pid: int) -> int:
    """0 where the system does not tell."""
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0
