"""The long forms of the tests of generated code: 1,000 random networks, and every build."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import MissingInputError, Row
from engine.base.processes import temporary_folder
from tests.codegen.toolchains import BUILDS, write_code

NETWORKS = 1000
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


def builds(_: Path) -> Iterator[Row]:
    from tests.codegen.networks.every_kernel import every_kernel
    from tests.codegen.running import code_of, plan_of

    if missing := {program for build in BUILDS for program in build.missing}:
        raise MissingInputError(f"it needs {', '.join(sorted(missing))}")
    with temporary_folder() as folder:
        write_code(folder, *code_of(plan_of(every_kernel())))
        for build in BUILDS:
            complaints = build.complaints(folder, "-c", "model.c")
            print(complaints, end="", file=sys.stderr, flush=True)
            yield {"Build": str(build), "Warnings": "SOME" if complaints else "none"}


PARTS = {"compiled-random": random_networks, "compiled-builds": builds}
