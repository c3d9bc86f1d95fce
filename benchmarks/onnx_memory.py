"""The `ram` of ONNX models against the resident memory that ONNX Runtime takes for them."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

import engine
from benchmarks.harness import Detail, MissingInputError, Row
from benchmarks.models import NO_MINILM, SIZES, decoder_dims, light_files, minilm_folder
from benchmarks.onnx_networks import generate
from engine.runtimes.onnxruntime.measuring import measure

CACHE = {"present.*": "past_key_values.*"}
UNSEEN_SEEDS = range(1000, 1024)  # none of these was measured before the rules were written


class Scenario(NamedTuple):
    title: str
    path: Path
    sizes: Mapping[str, Any] = {}
    state: Mapping[str, str] = {}


def known(data: Path, folder: Path) -> Iterator[Scenario]:
    for path in sorted(data.glob("onnx/*.onnx")):
        if "no_weights" not in path.name:
            yield Scenario(path.name, path, SIZES.get(path.name, {}))
    decoder = Path(shutil.copyfile(data / "onnx/smollm2_genai_no_weights.onnx", folder / "decoder.onnx"))
    write_random_weights(decoder, folder)
    yield Scenario("SmolLM2, token 2,048", decoder, {"dims": decoder_dims(2047, 1, 2048)})
    yield Scenario("SmolLM2, token 2,048, shared cache", decoder, {"dims": decoder_dims(2048, 1, 2048)}, CACHE)
    yield Scenario("SmolLM2, a prompt of 512", decoder, {"dims": decoder_dims(0, 512, 512)})
    if minilm := minilm_folder():
        sizes = {"dims": {"batch_size": 1, "sequence_length": 512}}
        for title, name in (("MiniLM", "model.onnx"), ("MiniLM in 8 bits", "model_quantized.onnx")):
            yield Scenario(f"{title}, 512 tokens", Path(minilm, name), sizes)
            onnx.save(onnx.load(Path(minilm, name)), folder / name, save_as_external_data=True, location=f"{name}.data")
            yield Scenario(f"{title}, 512 tokens, weights beside", folder / name, sizes)


def unseen(folder: Path) -> Iterator[Scenario]:
    for path in light_files():
        yield Scenario(path.name, path)
    for title, path, dims in (generate(seed, folder) for seed in UNSEEN_SEEDS):
        yield Scenario(title, path, {"dims": dims})


def write_random_weights(path: Path, folder: Path) -> None:
    """Stand-ins for the external data, whose values do not change the memory that a run takes."""
    generator = np.random.default_rng(0)
    for weight in onnx.load(path, load_external_data=False).graph.initializer:
        if place := {entry.key: entry.value for entry in weight.external_data}:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(weight.data_type)
            values = generator.random(tuple(weight.dims), np.float32) * (255 if dtype == np.uint8 else 0.02)
            (file := folder / Path(place["location"]).name).touch()
            with file.open("r+b") as stream:
                stream.seek(int(place.get("offset", 0)))
                stream.write(values.astype(dtype).tobytes())


def compared(scenarios: Iterable[Scenario]) -> Iterator[Row]:
    """The manual gets the language models, and the range of all."""
    ratios = []
    for title, path, sizes, state in scenarios:
        model = engine.load(path, **sizes)
        plan = engine.plan(model, engine.Options(strategy="greedy", state=state))
        assert plan.program
        pairs = plan.program.graph.state
        found = max(measure(model.source, model.sizes, shared=pairs, holds_results=holds) for holds in (True, False))
        figures = {
            "Plan's peak": plan.peak,
            "After loading": found.loaded,
            "Measured": found.peak,
            "Stated": plan.ram.total,
        }
        cells = {name: f"{size / 2**20:.1f}" for name, size in figures.items()}
        ratios.append(plan.ram.total / found.peak)
        row = {"Model": title, **cells, "Stated over measured": f"{ratios[-1]:.2f}"}
        yield row if title.startswith(("SmolLM2", "MiniLM,")) else Detail(row)
    yield {"Model": f"All {len(ratios)}", "Stated over measured": f"{min(ratios):.2f} to {max(ratios):.2f}"}


def known_rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from compared(known(data, Path(folder)))
    if not minilm_folder():
        raise MissingInputError(NO_MINILM)


def unseen_rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from compared(unseen(Path(folder)))


PARTS = {"onnx-memory": known_rows, "onnx-memory-unseen": unseen_rows}
