import errno
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from engine.base import processes
from engine.base.errors import InputError
from engine.base.limits import MAX_RUN_BYTES
from engine.base.processes import CrashedError, OutOfTimeError, RunSize, UnfinishedError, call, temporary_folder

SMALL = RunSize(0)
# Catastrophic backtracking never lets go of Python's lock, like a kernel in an endless loop.
ENDLESS = (
    "import os, pathlib, re; pathlib.Path(file + '~').write_text(str(os.getpid())); os.rename(file + '~', file); "
    "re.match('(a+)+b', 'a' * 99)"
)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_large_arguments_and_results_pass_and_printing_does_no_harm():
    content = os.urandom(3_000_000)
    assert call(bytes, content, size=SMALL) == content
    assert call("os:write", 1, b"noise", size=SMALL) == 5


def test_own_errors_come_back_and_others_are_crashes():
    with pytest.raises(InputError, match="3 things exceed"):
        call("engine.base.limits:require_at_most", 3, 2, "things", size=SMALL)
    with pytest.raises(CrashedError, match=r"^ValueError: invalid literal"):
        call(int, "x", size=SMALL)
    with pytest.raises(CrashedError, match="signal 6"):
        call(os.abort, size=SMALL)
    with pytest.raises(UnfinishedError, match="more memory"):
        call(bytearray, 2**60, size=SMALL)


@pytest.mark.parametrize("size", [RunSize(MAX_RUN_BYTES + 1), RunSize(0, 2**50)])
def test_a_run_that_is_too_large_never_starts(size, tmp_path):
    with pytest.raises(UnfinishedError, match="would take about"):
        call(os.mkdir, tmp_path / "started", size=size)
    assert not (tmp_path / "started").exists()


def test_a_run_is_bounded_in_time():
    with pytest.raises(OutOfTimeError, match="did not finish in 1 s"):
        call(re.match, "(a+)+b", "a" * 99, size=SMALL, seconds=1)


def test_a_run_that_outgrows_its_estimate_is_ended(monkeypatch):
    monkeypatch.setattr(processes, "MAX_RUN_BYTES", 2**25)
    with pytest.raises(UnfinishedError, match="took more than"):
        call(exec, "import time; held = b'x' * 2**26; time.sleep(99)", {}, size=SMALL)


def test_stop_ends_the_child(tmp_path):
    file, stop = tmp_path / "pid", threading.Event()
    threading.Thread(target=lambda: (until(file.exists), stop.set())).start()
    with pytest.raises(UnfinishedError, match="stopped"):
        call(exec, ENDLESS, {"file": str(file)}, size=SMALL, stop=stop)
    assert is_gone(file.read_text())


def test_a_stop_that_came_before_leaves_a_short_run(monkeypatch):
    stop = threading.Event()
    stop.set()
    assert call(abs, -1, size=SMALL, stop=stop) == 1
    monkeypatch.setattr(processes, "SECONDS_AFTER_STOP", 0.2)
    with pytest.raises(UnfinishedError, match="stopped"):
        call(time.sleep, 30, size=SMALL, stop=stop)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_child_never_outlives_its_parent(number, tmp_path):
    file = tmp_path / "pid"
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); from engine.base.processes import *; "
        f"call(exec, {ENDLESS!r}, {{'file': {str(file)!r}}}, size=RunSize(0))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent:
        until(file.exists)
        parent.send_signal(number)
    until(lambda: is_gone(file.read_text()))


def test_a_run_in_a_background_thread_does_not_delay_the_exit(tmp_path):
    file = tmp_path / "pid"
    script = (
        "import sys, threading; from engine.base.processes import *; "
        f"run = lambda: call(exec, {ENDLESS!r}, {{'file': {str(file)!r}}}, size=RunSize(0)); "
        "threading.Thread(target=run, daemon=True).start(); sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as parent:
        until(file.exists)
        parent.communicate(timeout=20)
    assert parent.returncode == 0
    until(lambda: is_gone(file.read_text()))


def test_a_full_temporary_folder_is_an_input_error_and_is_removed():
    with pytest.raises(InputError, match=r"temporary folder .* is full .* TMPDIR"), temporary_folder() as folder:
        (folder / "part").write_bytes(b"x")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert not folder.exists()
