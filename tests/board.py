"""Stock TFLite Micro on an emulated board, whose programs lie in the folder that MEMPLAN_BOARD names.

KERNELS.elf runs one arena. KERNELS-guarded.elf takes many models in one start, and runs each again with every buffer
of a kernel apart from the others and between bands of junk.
"""

import json
import os
import struct
import subprocess
import tempfile
from pathlib import Path

from engine.deploy.tflite import interpreter

KERNELS = ("reference", "cmsis-nn", "cmsis-nn-mve", "esp32s3", "esp32", "esp32p4")
VARIABLE = "MEMPLAN_BOARD"


class Interpreter:
    """Stands in for the board where only outputs matter. It has the reference kernels, and larger records."""

    is_board, messages = False, ""

    def run(self, kernels, content, arena=0, runs=1):
        return {"outputs": interpreter.execute(content, max(arena, 2**22), invocations=runs, seed=1).outputs}


class Board:
    is_board = True

    def __init__(self, shared):
        """`shared` is the folder of public inputs, which holds the script that starts the emulator."""
        self.program = Path(shared).resolve() / "probe" / "run"
        if not os.environ.get(VARIABLE):
            raise SystemExit(f"{VARIABLE} must name the folder of the board's programs")
        self.folder = Path(os.environ[VARIABLE]).resolve()

    def run(self, kernels, *models, arena=0, runs=1, timeout=600):
        """What the board reports for these models, given as bytes, or None if they do not load and run.

        An arena of 0 is plenty. The report has `outputs`, a hash for each run, and `loaded`, `used` and `tail`.
        """
        done = self._start(kernels, models, str(arena), str(runs), timeout=timeout)
        self.messages = done.stderr
        return json.loads(done.stdout) if done.returncode == 0 else None

    def report(self, kernels, *models, **settings):
        """That of `run`, in the terms of `run_each`."""
        try:
            report = self.run(kernels, *models, timeout=30, **settings)
        except subprocess.TimeoutExpired:  # without room, the runtime may overwrite its own records
            return {"status": "hung", "flaw": ""}
        return {"status": "ran" if report else "failed", "flaw": "", **(report or {})}

    def has_guards(self, kernels):
        return (self.folder / f"{kernels}-guarded.elf").is_file()

    def run_each(self, kernels, models, arenas=None, runs=2, guards=True, dumps=False, patience=3000):
        """A report for each model, run by itself, from the guarded program.

        Its `status` is ran, refused, failed, aborted, faulted, or hung after `patience` million instructions; `at` is
        the operator and `said` the runtime's message. One that ran also has what `run` reports, a `flaw` if a kernel
        wrote outside its buffers or the outputs depend on junk, and with `dumps` each run's output `bytes` in hex.
        """
        jobs = [
            struct.pack("<5I", len(model), arena, runs, guards + 2 * dumps, patience) + model + bytes(-len(model) % 16)
            for model, arena in zip(models, arenas or [0] * len(models), strict=True)
        ]
        reports = []
        while len(reports) < len(jobs):  # a fault ends the program
            done = self._start(f"{kernels}-guarded", [b"".join(jobs[len(reports) :])], timeout=3600)
            lines = [json.loads(line) for line in done.stdout.splitlines()]
            reports += lines or [{"status": "faulted", "flaw": "", "at": "the runtime", "said": done.stderr}]
        return reports

    def _start(self, program, contents, *arguments, timeout):
        if not (self.folder / f"{program}.elf").is_file():  # which would otherwise pass for a model that does not run
            raise FileNotFoundError(f"{self.folder} lacks {program}.elf")
        with tempfile.TemporaryDirectory() as folder:
            names = [f"{index}.tflite" for index in range(len(contents))]
            for name, content in zip(names, contents, strict=True):
                Path(folder, name).write_bytes(content)
            command = [self.program, program, Path(folder, "+".join(names)), *arguments]
            environment = os.environ | {VARIABLE: str(self.folder)}
            return subprocess.run(
                command, capture_output=True, text=True, errors="replace", timeout=timeout, env=environment
            )
