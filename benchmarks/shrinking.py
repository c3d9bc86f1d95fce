"""What `shrink` saves and costs on TensorFlow Lite models, held against the stock runtime on an emulated board."""

import resource
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import engine
from benchmarks.harness import Detail, Row
from engine.formats.tflite.file import read_file
from engine.planning.result import Plan
from engine.runtimes.tflm.libraries.table import RELEASES
from engine.runtimes.tflm.preparation import prepare
from engine.transforms.rewriter import Methods
from engine.transforms.shrinking import Shrinker, smallest_choice
from tests.board import KERNELS, Board
from tests.transforms.forced import cut_at_random
from tests.transforms.networks import RandomNet

IMAGE_MODELS = ("mobilenet_v2_quantized", "vww_96_int8", "pretrainedResnet_quant", "person_detect")
NEWEST = RELEASES["reference"].known[0].name  # it allows every method
NETWORKS = 1000
PATIENCE = 50_000  # million instructions, after which a network counts as hung
RANDOM_EFFORT = 0.003
TIMINGS = 3
WORK_PER_TIMING = 60_000_000  # multiplications


def _load(data: Path, name: str) -> engine.Model:
    return engine.load(data / "tflite" / f"{name}.tflite")


def _on_the_board(board: Board, kernels: str, original: bytes, shrunk: bytes, arena: int) -> str:
    """Empty if the shrunk model gives the same outputs in that arena, and does not load in a smaller one."""
    found, expected = board.run(kernels, shrunk, arena=arena), board.run(kernels, original)
    if not (found and expected) or found["outputs"] != expected["outputs"]:
        return " (DIFFERENT)" if found else " (FAILS)"
    return " (not exact)" if board.run(kernels, shrunk, arena=arena - 16) else ""


def by_library(data: Path) -> Iterator[Row]:
    """The manual gets the models that gain or have a flaw."""
    board = Board(data.parent)
    for path in sorted(data.glob("tflite/*.tflite")):
        model, row, is_notable = engine.load(path), {"Model": path.stem}, False
        for kernels in KERNELS:
            options = engine.Options(kernels=kernels)
            before = engine.plan(model, options).ram
            if before.has_unknown_part or before.failure:
                break
            choice = smallest_choice(model, options)
            flaw = _on_the_board(board, kernels, path.read_bytes(), choice.plan.model.source.content[:], choice.ram)
            work = f", {choice.extra_work:.1%}" if choice.regions else ""
            row[kernels] = f"{before.as_given:,} to {choice.ram:,}{work}{flaw}"
            is_notable |= bool(flaw) or choice.ram != before.as_given
        else:
            yield row if is_notable else Detail(row)


def _run_time_ratio(board: Board, kernels: str, contents: Sequence[bytes], runs: int) -> float:
    """The models take turns and the best time of each counts, since other load on the machine only adds to it."""

    def seconds(content: bytes, repeats: int) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        board.run(kernels, content, runs=repeats)
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before

    timings = [[seconds(content, each) for content in contents for each in (0, runs)] for _ in range(TIMINGS)]
    old_loading, old, new_loading, new = map(min, zip(*timings, strict=True))
    return (new - new_loading) / (old - old_loading)


def costs(data: Path) -> Iterator[Row]:
    board = Board(data.parent)
    for name in IMAGE_MODELS:
        model, started = _load(data, name), time.process_time()
        shrinker = Shrinker(model, engine.Options(release=NEWEST))
        result = shrinker.explore().build()
        seconds = time.process_time() - started
        contents = model.source.content[:], result.content
        runs = max(1, WORK_PER_TIMING // shrinker.rewriter.flow.work)
        row = {
            "Model": name,
            "Arena": f"{result.before:,} to {result.after:,}",
            "Extra work": f"{result.extra_work:.1%}",
            "Operators": " to ".join(str(len(read_file(each).subgraphs[0].operators)) for each in contents),
            "Bytes copied": f"{result.copied:,}",
            "Flash": f"{result.added_flash:+,}",
        }
        for kernels in KERNELS[:2]:
            row[f"Run time, {kernels}"] = f"{_run_time_ratio(board, kernels, contents, runs):.2f}"
        yield row | {"Seconds": f"{seconds:.0f}"}


def methods(data: Path) -> Iterator[Row]:
    """Each row adds one method to those above it."""
    copying = engine.Options(in_place=True, in_place_ops={"SLICE": "none"}, release=NEWEST)
    chosen, options = Methods(*[False] * len(Methods._fields)), copying
    for title, method in (
        ("Equal stripes of rows", ""),
        ("Stripes as long as fit", "uneven"),
        ("Columns and channels", "other_axes"),
        ("PADs avoided", "own_padding"),
        ("Inputs freed piece by piece", "trimming"),
        ("SLICE in place", "in_place"),
        ("Halos carried over", "carrying"),
        ("Outputs filled in place", "filling"),
    ):
        if method == "in_place":
            options = engine.Options(release=NEWEST)
        elif method:
            chosen = chosen._replace(**{method: True})
        shrinkers = {name: Shrinker(_load(data, name), options, methods=chosen) for name in IMAGE_MODELS}
        yield {"Method": title} | {name: f"{each.smallest().ram:,}" for name, each in shrinkers.items()}


def _runnable(kernels: str, seeds: Iterator[int]) -> Iterator[tuple[int, bytes]]:
    """A library refuses a few of the networks as they are, or computes them wrongly."""
    for seed in seeds:
        content = RandomNet(seed).model()
        if not prepare(read_file(content), kernels).failure:
            yield seed, content


def _flaws(board: Board, kernels: str, original: bytes, rewrites: Sequence[Plan]) -> Iterator[str]:
    """Each rewrite runs in its stated arena, with a guard around every buffer of a kernel."""
    (expected,) = board.run_each("reference", [original], runs=1, guards=False, patience=PATIENCE)
    contents, arenas = [each.model.source.content[:] for each in rewrites], [each.ram.total for each in rewrites]
    for report in board.run_each(kernels, contents, arenas, runs=1, patience=PATIENCE):
        if report["status"] != "ran":
            yield f"{report['status']} at {report['at']}: {report['said']}"
        elif report["flaw"] or report["outputs"] != expected["outputs"]:
            yield report["flaw"] or "the outputs differ from the reference's"


def random_networks(data: Path, networks: int = NETWORKS, libraries: Sequence[str] = KERNELS) -> Iterator[Row]:
    """Every other network is shrunk for the newest release alone, which allows more."""
    board, each_library = Board(data.parent), networks // len(KERNELS)
    for kernels in libraries:
        counts, saved = Counter[str](), 0.0
        originals = _runnable(kernels, count(KERNELS.index(kernels), len(KERNELS)))
        for number, (seed, content) in enumerate(islice(originals, each_library)):
            release = RELEASES[kernels].known[0].name if number % 2 else None
            options = engine.Options(kernels=kernels, release=release, effort=RANDOM_EFFORT)
            shrinker = Shrinker(engine.load(content), options)
            choice, forced = shrinker.smallest(), cut_at_random(content, seed, kernels, release).plan
            flaws = list(_flaws(board, kernels, content, [choice.plan, forced]))
            for flaw in flaws:
                print(f"seed {seed} with {kernels}: {flaw}", file=sys.stderr, flush=True)
            counts.update(cut=bool(choice.regions), larger=choice.ram > shrinker.before, flawed=bool(flaws))
            saved += 1 - choice.ram / shrinker.before
        yield {
            "Kernels": kernels,
            "Networks": f"{each_library}",
            "Cut": f"{counts['cut']}",
            "Mean saving": f"{saved / each_library:.0%}",
            "Larger": f"{counts['larger']}",
            "Different or failing": f"{counts['flawed']}",
        }


PARTS = {
    "shrink-libraries": by_library,
    "shrink-costs": costs,
    "shrink-methods": methods,
    "shrink-random": random_networks,
}
