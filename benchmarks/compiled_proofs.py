"""The long forms of the tests of generated code: random networks on this computer and on the board, and every build."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

from benchmarks.harness import MissingInputError, Row
from engine.base.processes import temporary_folder
from engine.deploy.compiled import board
from tests.codegen.toolchains import BUILDS, write_code

NETWORKS, BOARD_NETWORKS = 1000, 60
OPTIMISED_EVERY = 3


def random_networks(_: Path, seeds: Iterable[int] = range(NETWORKS)) -> Iterator[Row]:
    from tests.codegen.networks.trial import OPTIMISERS, run_trial

    if not (shutil.which("gcc") and shutil.which("clang")):
        raise MissingInputError("it needs gcc and clang")
    run_trial(0)  # so that each process starts with its imports made
    counts = Counter[str]({"Networks": 0, "Faulty": 0})
    for seed in seeds:
        counts["Networks"] += 1
        try:
            optimised = [] if seed % OPTIMISED_EVERY else [OPTIMISERS[seed // OPTIMISED_EVERY % len(OPTIMISERS)]]
            with ProcessPoolExecutor(1) as process:  # an interpreter may abort
                trial = process.submit(run_trial, seed, optimised).result()
        except Exception as error:  # whatever it is, it counts, and the other networks still run
            print(f"seed {seed}: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
            counts["Faulty"] += 1
            continue
        found = trial.agreement
        for name, excuse in found.excused.items():
            print(f"seed {seed}: {name} is not judged, being {excuse}", file=sys.stderr, flush=True)
        counts.update([*trial.traits, f"against {trial.interpreter}"])
        counts.update(
            {"also optimised": len(optimised), "tensors": len(found.tensors), "tensors that vary": trial.lively}
        )
        counts.update({"floats within rounding": len(found.rounded), "tensors not judged": len(found.excused)})
        counts[f"one step from {trial.interpreter}"] += bool(found.steps)
    yield from ({"What": name, "Count": f"{count:,}"} for name, count in counts.items())


def random_networks_on_board(_: Path, seeds: Iterable[int] = range(BOARD_NETWORKS)) -> Iterator[Row]:
    from tests.codegen.board.trial import run_board_trial

    if missing := board.missing_programs() + ([] if shutil.which("clang") else ["clang"]):
        raise MissingInputError(f"it needs {', '.join(missing)}")
    counts = {kernels: Counter[str]({"Networks": 0, "Faulty": 0}) for kernels in ("dsp", "helium")}
    for seed, (kernels, count) in product(seeds, counts.items()):
        count["Networks"] += 1
        try:
            with ProcessPoolExecutor(1) as process:
                trial = process.submit(run_board_trial, seed, kernels).result()
        except Exception as error:
            print(f"seed {seed}, {kernels}: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
            count["Faulty"] += 1
            continue
        found = trial.agreement
        count.update({"tensors": len(found.tensors), "tensors not judged": len(found.excused)})
        count.update({"fast layers": trial.fast_layers, f"one step from {trial.interpreter}": bool(found.steps)})
        count["most stack"] = max(count["most stack"], trial.stack)
    for name in dict.fromkeys(name for count in counts.values() for name in count):
        yield {"What": name} | {kernels: f"{count[name]:,}" for kernels, count in counts.items()}


def builds(_: Path) -> Iterator[Row]:
    from tests.codegen.networks.every_kernel import every_kernel
    from tests.codegen.running import code_of, plan_of

    if missing := {program for build in BUILDS["portable"] for program in build.missing}:
        raise MissingInputError(f"it needs {', '.join(sorted(missing))}")
    for kernels, own in BUILDS.items():
        with temporary_folder() as folder:
            write_code(folder, *code_of(plan_of(every_kernel(kernels=kernels), kernels=kernels)))
            for build in (each for each in own if each.knows_core):
                complaints = build.complaints(folder, "-c", "model.c")
                print(complaints, end="", file=sys.stderr, flush=True)
                yield {"Kernels": kernels, "Build": str(build), "Warnings": "SOME" if complaints else "none"}


PARTS = {"compiled-random": random_networks, "compiled-board": random_networks_on_board, "compiled-builds": builds}
