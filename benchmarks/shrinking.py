"""What `shrink` saves and costs on TensorFlow Lite models, held against the stock runtime on an emulated board."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import engine
from benchmarks.harness import Detail, Row, run_command
from engine.formats.tflite.file import read_file
from engine.planning.result import Plan
from engine.runtimes.tflm.libraries.table import RELEASES
from engine.runtimes.tflm.preparation import prepare
from engine.transforms.result import ShrinkChoice
from engine.transforms.rewriter import Methods
from engine.transforms.shrinking import Shrinker, smallest_choice
from tests.board import KERNELS, Board
from tests.transforms.forced import cut_at_random
from tests.transforms.networks import RandomNet, bottleneck, classifier, residual_blocks

IMAGE_MODELS = ("mobilenet_v2_quantized", "vww_96_int8", "pretrainedResnet_quant", "person_detect")
NEWEST = RELEASES["reference"].known[0].name  # it allows every method
NETWORKS = 120
PATIENCE = 50_000  # million instructions, after which a network counts as hung
RANDOM_EFFORT = 0.01
COUNTED_KERNELS = ("reference", "cmsis-nn", "cmsis-nn-mve")  # the board runs their real instructions
OPERATORS = ((), (), "STRIDED_SLICE,CONCATENATION", (), "SLICE,PAD,ADD")  # the random networks take turns with these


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
            if before.has_unknown_part or (before.failure and kernels == KERNELS[0]):
                break
            if before.failure:
                row[kernels] = "cannot run"
                continue
            choice = smallest_choice(model, options)
            flaw = _on_the_board(board, kernels, path.read_bytes(), choice.plan.model.source.content[:], choice.ram)
            work = f", {choice.extra_work:.1%}" if choice.regions else ""
            row[kernels] = f"{before.as_given:,} to {choice.ram:,}{work}{flaw}"
            is_notable |= bool(flaw) or choice.ram != before.as_given
        else:
            yield row if is_notable else Detail(row)


def _price(board: Board, content: bytes, kernels: str) -> tuple[ShrinkChoice, str]:
    """The smallest rewrite, and its extra instructions as estimated and as counted on the board."""
    choice = smallest_choice(engine.load(content), engine.Options(kernels=kernels))
    old, new = (board.run(kernels, each)["instructions"] for each in (content, choice.plan.model.source.content[:]))
    return choice, f"{choice.extra_instructions:+.0%}, {new / old - 1:+.0%}"


def costs(data: Path) -> Iterator[Row]:
    """The rates were not fitted to the generated models."""
    board = Board(data.parent)
    models = {name: _load(data, name).source.content[:] for name in IMAGE_MODELS}
    generated = {
        "7 operators": classifier(96),
        "30 operators": residual_blocks(7, 48),
        "float": bottleneck(48, "float32"),
    }
    for name, content in (models | generated).items():
        prices = {kernels: _price(board, content, kernels) for kernels in COUNTED_KERNELS}
        choice = prices["reference"][0]
        flash = f"{choice.added_flash:+,}, {choice.kernel_flash:+,}"
        row = {"Model": name, "Extra work": f"{choice.extra_work:.1%}", "Flash: file, kernels": flash}
        yield row | {kernels: text for kernels, (_, text) in prices.items()}


def speed(data: Path) -> Iterator[Row]:
    """Whole commands, with the comparison by running."""
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "model.tflite"), ("-o", str(Path(folder, "out.tflite")))
        for title, content, command, *options in (
            ("MobileNetV2", _load(data, IMAGE_MODELS[0]).source.content[:], "shrink", *out),
            ("7 operators at 96x96", classifier(96), "shrink", *out),
            ("7 operators at 304x304", classifier(304), "shrink", *out),
            ("30 operators", residual_blocks(7, 48), "shrink", *out),
            ("30 operators, `plan --advise`", residual_blocks(7, 48), "plan", "--advise"),
            ("3,002 operators, `--time-limit 5`", residual_blocks(750, 24), "shrink", *out, "--time-limit", "5"),
        ):
            path.write_bytes(content)
            done = run_command(command, path, *options)
            ram = done.summary["after"] if command == "shrink" else done.summary["shrinking"]["ram"]
            seconds = {"Seconds": f"{done.seconds:.1f}", "Processor seconds": f"{done.processor_seconds:.1f}"}
            yield {"Model": title, "Arena": f"{ram:,}", **seconds}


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
            operators = OPERATORS[number % len(OPERATORS)]
            options = engine.Options(kernels=kernels, release=release, operators=operators, effort=RANDOM_EFFORT)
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
    "shrink-speed": speed,
    "shrink-methods": methods,
    "shrink-random": random_networks,
}
