"""Shrinking ONNX models: stated beside measured memory, the means for MiniLM, and random networks."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import numpy as np
import onnx

import engine
from benchmarks.harness import Detail, MissingInputError, Row
from benchmarks.models import NO_MINILM, load, minilm_folder
from engine.ir.source import read_source
from engine.runtimes.onnxruntime.measuring import Measured, measure
from engine.runtimes.onnxruntime.settings import Settings
from tests.transforms.onnx.networks import KINDS, largest_difference, outputs_of, randomly_cut, tightest

NETWORKS = int(os.environ.get("NETWORKS", "30"))  # of each kind
FORCED_CUTS = 4  # in each network
ROUNDING = 1e-4
TOKENS, VOCABULARY = 512, 30522


def _mebibytes(*sizes: int) -> str:
    return " to ".join(f"{size / 2**20:,.1f}" for size in sizes)


def _processor_seconds() -> float:
    return time.process_time() + sum(os.times()[2:4])


def public_models(data: Path) -> Iterator[Row]:
    """The manual gets the models that were measured and gain."""
    for path in sorted(data.glob("onnx/*.onnx")):
        started = _processor_seconds()
        small = engine.shrink(load(path))
        old, new = small.measured_before, small.measured
        row = {
            "Model": path.stem,
            "Stated, MiB": _mebibytes(small.before, small.after),
            "Measured, MiB": _mebibytes(old.peak, new.peak) if old and new else "no weights",
            "Time": f"{new.seconds / old.seconds:.2f}" if old and new else "",
            "Regions": str(len(small.regions)),
            "Seconds to shrink": f"{_processor_seconds() - started:.0f}",
        }
        yield row if old and new and small.after < small.before else Detail(row)


def _run(small: engine.Shrunk, ids: np.ndarray) -> Measured:
    """The files as a user writes them, in a measurement that took no part in choosing them."""
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    with tempfile.TemporaryDirectory() as folder:
        for name, content in small.files.items():
            Path(folder, name).write_bytes(content)
        source = read_source(Path(folder, next(iter(small.files))))
        return measure(source, small.plan.model.sizes, Settings.named(small.plan.options.session), inputs)


def minilm(_data: Path) -> Iterator[Row]:
    """The manual gets the model with float weights."""
    if not (folder := minilm_folder()):
        raise MissingInputError(NO_MINILM)
    numbers = np.random.default_rng(0)
    texts = {
        "Few rows, MiB": numbers.integers(2000, 3000, (1, TOKENS)),
        "All rows, MiB": numbers.integers(VOCABULARY, size=(1, TOKENS)),
    }
    for name in ("model.onnx", "model_quantized.onnx"):
        small = engine.shrink(engine.load(folder / name, dims={"batch_size": 1, "sequence_length": TOKENS}))
        for choice in sorted((small.choice, *small.choices), key=lambda each: -each.ram):
            built = small if choice is small.choice else choice.build()
            runs = {title: _run(built, ids) for title, ids in texts.items()}
            short = runs["Few rows, MiB"] if choice.usage.fixes_sizes else _run(built, texts["Few rows, MiB"][:, :16])
            means = ", ".join(choice.usage.means) or "as given"
            row = {
                "Model": name,
                "Means": f"**{means}**" if built is small else means,
                "Regions": str(len(choice.regions)),
                "Stated, MiB": _mebibytes(choice.ram),
                **{title: _mebibytes(run.peak) for title, run in runs.items()},
                f"{TOKENS} tokens, ms": f"{1000 * min(run.seconds for run in runs.values()):.0f}",
                "16 tokens, ms": f"{1000 * short.seconds:.0f}",
            }
            yield row if name == "model.onnx" else Detail(row)


def random_networks(_data: Path) -> Iterator[Row]:
    for kind, make in KINDS.items():
        differences, savings = [], []
        for seed in range(NETWORKS):
            model = make(seed)
            expected, small = outputs_of(model.SerializeToString()), tightest(model)
            savings.append(1 - small.plan.peak / small.original.peak)
            found = [small.content] if small.regions else []
            for content in (*found, *randomly_cut(model, seed, FORCED_CUTS)):
                onnx.checker.check_model(content, full_check=True)
                differences.append(largest_difference(expected, outputs_of(content)))
        yield {
            "Kind": kind,
            "Networks": str(NETWORKS),
            "Shrunk": str(sum(saving > 0 for saving in savings)),
            "Mean saving of the peak": f"{mean(savings):.0%}",
            "Files compared": str(len(differences)),
            "Beyond rounding": str(sum(not each <= ROUNDING for each in differences)),
            "Largest difference": f"{max(differences):.1e}",
        }


PARTS = {"shrinking-onnx": public_models, "shrinking-minilm": minilm, "shrinking-onnx-random": random_networks}
