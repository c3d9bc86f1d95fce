"""What the levers save on real models, and how the search for an order scales."""

import random
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import engine
from benchmarks.harness import Detail, Row
from benchmarks.models import light_files, load, public_files
from engine import Model, Options
from engine.ir.graph import Graph, Node, Tensor
from engine.ir.source import Source

LEVERS = {
    "Packing alone": Options(),
    "--reorder": Options(reorder=True),
    "--in-place": Options(in_place=True),
    "Both": Options(reorder=True, in_place=True),
}


def savings(data: Path) -> Iterator[Row]:
    """Each saving is the default strategy's under that lever, against `greedy` on the graph as given."""
    for title, paths in (("public models", public_files(data)), ("models of the onnx package", light_files())):
        saved: dict[str, list[float]] = {lever: [] for lever in LEVERS}
        for path in paths:
            model = load(path)
            greedy = engine.plan(model, Options(strategy="greedy")).peak
            plans = {lever: engine.plan(model, options) for lever, options in LEVERS.items()}
            for lever, plan in plans.items():
                saved[lever].append(1 - plan.peak / greedy)
            shares = {lever: f"{values[-1]:.1%}" for lever, values in saved.items()}
            limit = f"{1 - plans['Both'].proved_bound / greedy:.1%}" if plans["Both"].proved_bound else ""
            yield Detail({"Model": path.name, "Greedy": f"{greedy:,}", **shares, "Most that both can save": limit})
        yield {"Model": f"Mean of {len(paths)} {title}", **{k: f"{mean(v):.1%}" for k, v in saved.items()}}


def orders(_data: Path) -> Iterator[Row]:
    """Random graphs, in which each node reads one or two of the 20 tensors before it."""
    for count in (25, 300, 3000, 30_000):
        model = _random_model(count)
        (given, plain_seconds), (reordered, seconds) = (_timed(model, reorder) for reorder in (False, True))
        yield {
            "Nodes": f"{count:,}",
            "Bound saved": f"{1 - reordered.lower_bound / given.lower_bound:.1%}",
            "Order proved best": "yes" if reordered.lower_bound == reordered.proved_bound else "no",
            "Seconds": f"{seconds:.2f}",
            "Seconds without --reorder": f"{plain_seconds:.2f}",
        }


def _timed(model: Model, reorder: bool) -> tuple[engine.Plan, float]:
    started = time.process_time()
    return engine.plan(model, Options(strategy="greedy", reorder=reorder)), time.process_time() - started


def _random_model(count: int) -> Model:
    rng = random.Random(count)
    tensors = {f"t{index}": Tensor(size=64 * rng.randint(1, 200)) for index in range(count + 1)}
    nodes = []
    for index in range(1, count + 1):
        inputs = sorted({f"t{rng.randrange(max(0, index - 20), index)}" for _ in range(rng.randint(1, 2))})
        nodes.append(Node(name=f"n{index}", inputs=tuple(inputs), outputs=(f"t{index}",)))
    graph = Graph(inputs=("t0",), outputs=(f"t{count}",), tensors=tensors, nodes=tuple(nodes))
    return Model(Source("random", b""), "graph", graph)


PARTS = {"levers": savings, "orders": orders}
