"""What `shrink` saves and costs on TensorFlow Lite models, held against the stock runtime on an emulated board."""

import resource
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import engine
from benchmarks.harness import Row
from engine.formats.tflite.file import read_file
from engine.runtimes.tflm.arena import shared_arena
from engine.runtimes.tflm.preparation import prepare
from engine.transforms.rewriter import Methods
from engine.transforms.shrinking import Shrinker, smallest_choice
from tests.board import KERNELS, Board
from tests.transforms.forced import cut_at_random
from tests.transforms.networks import RandomNet

IMAGE_MODELS = ("mobilenet_v2_quantized", "vww_96_int8", "pretrainedResnet_quant", "person_detect")
NETWORKS = 1000
AT_ONCE = 8  # models that the board loads into one arena; starting it takes longer than running them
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
    board = Board(data.parent / "device")
    for path in sorted(data.glob("tflite/*.tflite")):
        model, row = engine.load(path), {"Model": path.stem}
        for kernels in KERNELS:
            options = engine.Options(kernels=kernels)
            before = engine.plan(model, options).ram
            if before.is_floor or before.failure:
                break
            choice = smallest_choice(model, options)
            flaw = _on_the_board(board, kernels, path.read_bytes(), choice.plan.model.source.content[:], choice.ram)
            work = f", {choice.extra_work:.1%}" if choice.regions else ""
            row[kernels] = f"{before.as_given:,} to {choice.ram:,}{work}{flaw}"
        else:
            yield row


def _run_time_ratio(board: Board, kernels: str, contents: Sequence[bytes], runs: int) -> float:
    """The models take turns and the best time of each counts, since other load on the machine only adds to it."""

    def seconds(content: bytes, count: int) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        board.run(kernels, content, runs=count)
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before

    timings = [[seconds(content, count) for content in contents for count in (0, runs)] for _ in range(TIMINGS)]
    old_loading, old, new_loading, new = map(min, zip(*timings, strict=True))
    return (new - new_loading) / (old - old_loading)


def costs(data: Path) -> Iterator[Row]:
    board = Board(data.parent / "device")
    for name in IMAGE_MODELS:
        model, started = _load(data, name), time.process_time()
        shrinker = Shrinker(model, engine.Options())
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
    copying = engine.Options(in_place=True, in_place_ops={"SLICE": "none"})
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
            options = engine.Options()
        elif method:
            chosen = chosen._replace(**{method: True})
        shrinkers = {name: Shrinker(_load(data, name), options, methods=chosen) for name in IMAGE_MODELS}
        yield {"Method": title} | {name: f"{each.smallest().ram:,}" for name, each in shrinkers.items()}


def _differing(board: Board, kernels: str, pairs: Sequence[tuple[int, bytes, bytes]], expected: object) -> list[int]:
    """The seeds whose rewritten model fails in the stated arena, or gives other outputs than the original."""
    files = [read_file(rewritten) for _, _, rewritten in pairs]
    arena = shared_arena([(prepare(file, kernels), file.offsets) for file in files]).total
    found = board.run(kernels, *(rewritten for _, _, rewritten in pairs), arena=arena)
    if found and found["outputs"] == expected:
        return []
    if len(pairs) == 1:
        return [pairs[0][0]]
    alone = (_differing(board, kernels, [pair], _outputs(board, kernels, [pair[1]])) for pair in pairs)
    return [seed for seeds in alone for seed in seeds] or [seed for seed, _, _ in pairs]


def _outputs(board: Board, kernels: str, contents: Sequence[bytes]) -> object:
    return (board.run(kernels, *contents) or {}).get("outputs")


def _runnable(kernels: str, seeds: Iterator[int], count: int) -> Iterator[tuple[int, bytes]]:
    """A library refuses a few of the networks as they are, or computes them wrongly."""
    while count:
        seed = next(seeds)
        content = RandomNet(seed).model()
        prepared = prepare(read_file(content), kernels)
        if not prepared.failure:
            count -= 1
            yield seed, content


def random_networks(data: Path, networks: int = NETWORKS) -> Iterator[Row]:
    board, each_library = Board(data.parent / "device"), networks // len(KERNELS)
    for first, kernels in enumerate(KERNELS):
        counts, differing, saved = Counter[str](), list[int](), 0.0
        originals = list(_runnable(kernels, iter(range(first, sys.maxsize, len(KERNELS))), each_library))
        for start in range(0, each_library, AT_ONCE):
            batch, shrunk, forced = originals[start : start + AT_ONCE], [], []
            for seed, content in batch:
                options = engine.Options(kernels=kernels, effort=RANDOM_EFFORT)
                shrinker = Shrinker(engine.load(content), options)
                choice = shrinker.smallest()
                counts.update(cut=bool(choice.regions), larger=choice.ram > shrinker.before)
                saved += 1 - choice.ram / shrinker.before
                shrunk.append((seed, content, choice.plan.model.source.content[:]))
                forced.append((seed, content, cut_at_random(content, seed, kernels).content))
            expected = _outputs(board, kernels, [content for _, content in batch])
            for pairs in (shrunk, forced):
                for seed in _differing(board, kernels, pairs, expected):
                    print(f"seed {seed} differs with {kernels}", file=sys.stderr, flush=True)
                    differing.append(seed)
        yield {
            "Kernels": kernels,
            "Networks": f"{each_library}",
            "Cut": f"{counts['cut']}",
            "Mean saving": f"{saved / each_library:.0%}",
            "Larger": f"{counts['larger']}",
            "Different or failing": f"{len(set(differing))}",
        }


PARTS = {
    "shrink-libraries": by_library,
    "shrink-costs": costs,
    "shrink-methods": methods,
    "shrink-random": random_networks,
}
