"""Models that never finish or are too large, and signals, against the real runtimes."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import engine
from engine.base import processes
from engine.base.errors import InputError
from engine.formats.tflite.file import read_file
from engine.transforms.rewriter import Rewritten
from engine.transforms.tflite.comparison import Runs, compare_by_running
from tests.base.test_processes import is_gone, until
from tests.formats.onnx.models import save
from tests.formats.tflite.models import G, Op, T, floats, looping, needs_interpreter, saved

pytestmark = needs_interpreter

ENDLESS_LOOP = """g (float[4] x) => (float[4] y) <bool yes = {1}> {
    y = Loop("", yes, x) <body = b (int64 i, bool go, float[4] s) => (bool on, float[4] t) {
        on = Identity(go)  t = Sin(s)
    }>
}"""


def endless_onnx(folder):
    return save(folder, ENDLESS_LOOP)


def endless_tflite(folder):
    main, _, body = looping()
    tensors = [T("i", (1,)), T("x"), floats("below", -1), T("go", (1,), "BOOL")]
    return saved(folder, main, G(tensors, [Op("LESS", "below i", "go")], "i x", "go", "cond"), body)


def children_of(pid):
    return [each for task in Path(f"/proc/{pid}/task").iterdir() for each in (task / "children").read_text().split()]


def compared(path, arena=4096, stop=None):
    plan = engine.plan(engine.load(path))
    rewritten = Rewritten(path.read_bytes(), plan, {})
    return compare_by_running(read_file(path.read_bytes()), rewritten, {}, Runs(arena, 3, 0, stop))


@pytest.mark.parametrize("endless", [endless_onnx, endless_tflite])
def test_an_endless_run_is_given_up(tmp_path, monkeypatch, endless):
    monkeypatch.setattr(processes, "MOST_SECONDS", 2)
    with pytest.raises(InputError, match="has no result: it did not finish in 2 s"):
        engine.run(engine.plan(engine.load(endless(tmp_path))))


def test_a_huge_run_is_refused(tmp_path):
    path = saved(tmp_path, G([T("x", (2**27,)), T("y", (2**27,))], [Op("TANH", "x", "y")]))
    with pytest.raises(InputError, match="its arena would take"):
        engine.run(engine.plan(engine.load(path)))
    comparison = compared(path, arena=2**30)
    assert comparison.is_equal is None
    assert "its arena would take" in comparison.message


def test_a_comparison_that_is_stopped_proves_nothing(tmp_path):
    stop = threading.Event()
    before = set(children_of(os.getpid()))
    threading.Thread(target=lambda: (until(lambda: set(children_of(os.getpid())) - before), stop.set())).start()
    comparison = compared(endless_tflite(tmp_path), stop=stop)
    assert comparison.is_equal is None
    assert "it was stopped" in comparison.message


@pytest.mark.parametrize(
    ("endless", "number"), [(endless_onnx, signal.SIGINT), (endless_tflite, signal.SIGTERM)], ids=["ctrl-c", "kill"]
)
def test_a_signal_ends_the_command_and_its_child(tmp_path, endless, number):
    path = endless(tmp_path)
    command = [sys.executable, "-m", "memplan", "check", path, "--run"]
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        until(lambda: children_of(process.pid))
        (child,) = children_of(process.pid)
        time.sleep(1)
        process.send_signal(number)
        assert process.communicate(timeout=30)[1] == "memplan: interrupted\n"
    assert (process.returncode, is_gone(child), list(tmp_path.iterdir())) == (128 + number, True, [path])
