"""What the dashboard's server holds after many uploads, and after many values of a dimension. Needs Linux."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks.harness import Row
from tests.browser.driver import serving

UPLOADS = 100
VALUES = 30
NAMES = 45
_TIDY_SECONDS = 3  # the server tidies up every two
WIDTH = 5000  # of a square matrix of floats, which makes 100 MB


def upload(url: str, name: str, content: bytes) -> str:
    with urlopen(Request(f"{url}api/upload?name={name}", content, method="PUT")) as answer:
        return str(json.load(answer)["token"])


def show(url: str, tab: str, query: dict[str, str]) -> None:
    while True:
        with urlopen(f"{url}api/frame/{tab}?{urlencode(query)}") as answer:
            frame = json.load(answer)
        if not frame["isWaiting"]:
            assert frame["plan"], frame["refusal"]
            return
        time.sleep(0.1)


def many_uploads(content: bytes, url: str, *, differ: bool, tabs: int = 1) -> None:
    for number in range(UPLOADS):
        ending = number.to_bytes(16, "little") if differ else b""  # a reader ignores what follows a flatbuffer
        show(url, f"tab{number % tabs}", {"file": upload(url, "model.tflite", content + ending)})


def many_searches(content: bytes, url: str) -> None:
    """That page also shrinks and compiles the model."""
    for number in range(NAMES):
        show(url, "tab", {"file": upload(url, f"model{number}.tflite", content), "page": "fit"})


def many_values(url: str) -> None:
    weights = numpy_helper.from_array(np.ones((WIDTH, WIDTH), np.float32), "weights")
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", WIDTH]) for name in "xy")
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "weights"], ["y"])], "wide", [x], [y], [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    token = upload(url, "wide.onnx", model.SerializeToString())
    for rows in range(1, VALUES + 1):
        show(url, "tab", {"file": token, "dim.rows": str(rows)})


def resident(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def on_disk(pid: int, folder: Path) -> int:
    """With the files that are deleted but still open."""
    still_open = [link for link in Path(f"/proc/{pid}/fd").iterdir() if link.resolve().is_relative_to(folder)]
    files = [path.stat() for path in (*folder.rglob("*"), *still_open) if path.is_file()]
    return sum({file.st_ino: file.st_size for file in files}.values())


def held_after(title: str, use: Callable[[str], None]) -> Row:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, TMPDIR=folder), serving() as (url, process):
        show(url, "first", {"file": "tiny.json"})
        before = resident(process.pid)
        use(url)
        time.sleep(_TIDY_SECONDS)
        sizes = before, resident(process.pid), on_disk(process.pid, Path(folder))
    columns = "Memory before, MB", "Memory after, MB", "Disk, MB"
    return {"Use": title} | {column: f"{size / 1e6:.0f}" for column, size in zip(columns, sizes, strict=True)}


def holdings(data: Path) -> Iterator[Row]:
    model = (data / "tflite" / "mobilenet_v2_quantized.tflite").read_bytes()
    yield held_after(f"{UPLOADS} uploads of one model", partial(many_uploads, model, differ=False))
    yield held_after(f"{UPLOADS} models, each in a tab", partial(many_uploads, model, differ=True, tabs=UPLOADS))
    yield held_after(f"One model under {NAMES} names, each shrunk and compiled", partial(many_searches, model))
    yield held_after(f"{VALUES} values of a dimension of a 100 MB model", many_values)


PARTS = {"server": holdings}
