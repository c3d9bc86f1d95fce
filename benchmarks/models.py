"""Real models: the default plan's peak against the lower bound, and against largest-first placement."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

import engine
from benchmarks.harness import Detail, Row
from engine.analysis.saving import saving_on_stored


def decoder_dims(past: int, new: int, total: int) -> dict[str, int]:
    lengths = {"past_sequence_length": past, "sequence_length": new, "total_sequence_length": total}
    return {"batch_size": 1, "kv_cache_dim": 64, **lengths}


# What each file leaves open.
SIZES: dict[str, dict[str, Any]] = {
    "centerface_postprocess.onnx": {"dims": {"height": 120, "width": 160}},
    "llama_export_dynamic.onnx": {"dims": {"batch": 1}},
    "micro_kws_qdq.onnx": {"dims": {"unk__68": 1}},
    "phi35_mini_no_weights.onnx": {"dims": {"batch": 1, "cache+seq": 8, "cache_length": 0}},
    "qlstm_scan.onnx": {"shapes": {"input": (3, 3)}},
    "silero_vad.onnx": {"shapes": {"input": (1, 576), "state": (2, 1, 128)}},
    "smollm2_genai_no_weights.onnx": {"dims": decoder_dims(past=2047, new=1, total=2048)},
    "tiny_gpt2_past.onnx": {"dims": {"batch_size": 1, "seq_len": 8, "past_seq_len": 24, "total_seq_len": 32}},
    "yunet_n_dynamic.onnx": {"dims": {"batch": 1, "height": 320, "width": 320}},
}
NO_MINILM = "the variable MINILM must name the folder `onnx` of Xenova/all-MiniLM-L6-v2"


def public_files(data: Path) -> list[Path]:
    patterns = ("onnx/*.onnx", "tflite/*.tflite", "graphengine/*.json")
    return [path for pattern in patterns for path in sorted(data.glob(pattern))]


def light_files() -> list[Path]:
    """The classic vision models that come with the `onnx` package, without their weights."""
    return sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/light_*.onnx"))


def minilm_folder() -> Path | None:
    folder = os.environ.get("MINILM")
    return Path(folder) if folder and Path(folder, "model.onnx").is_file() else None


def load(path: Path) -> engine.Model:
    return engine.load(path, **SIZES.get(path.name, {}))


def rows(data: Path) -> Iterator[Row]:
    """The manual gets the models on which `best` or `greedy` misses the bound."""
    paths, at_bound, slowest = [*public_files(data), *light_files()], {"best": 0, "greedy": 0}, 0.0
    for path in paths:
        started = time.process_time()
        model = load(path)
        best = engine.plan(model)
        slowest = max(slowest, seconds := time.process_time() - started)
        peaks = {"best": best.peak, "greedy": engine.plan(model, engine.Options(strategy="greedy")).peak}
        at_bound = {name: at_bound[name] + (peak == best.lower_bound) for name, peak in peaks.items()}
        row = {
            "Model": path.name,
            "Bound": f"{best.lower_bound:,}",
            **{f"`{name}`": f"{peak:,}" for name, peak in peaks.items()},
            "Seconds": f"{seconds:.2f}",
        }
        yield Detail(row) if max(peaks.values()) == best.lower_bound else row
    counts = {f"`{name}`": f"{count} at the bound" for name, count in at_bound.items()}
    yield {"Model": f"All {len(paths)}", **counts, "Seconds": f"at most {slowest:.2f}"}


def stored_rows(data: Path) -> Iterator[Row]:
    """Ascend models against the plan that their compiler stored."""
    for path in sorted((data / "graphengine").iterdir()):
        model = engine.load(path)
        stored = engine.verify(model)
        savings = {
            f"`{name}`": saving_on_stored(engine.plan(model, engine.Options(strategy=name)), stored)
            for name in ("priority", "best")
        }
        row = {"Model": path.name, "Stored": f"{stored.peak:,}"}
        row |= {name: f"{saving.fraction:.1%}" for name, saving in savings.items() if saving}
        is_like_for_like = stored.peak and not any(saving and saving.caveat for saving in savings.values())
        yield row if is_like_for_like else Detail(row)


PARTS = {"models": rows, "stored": stored_rows}
