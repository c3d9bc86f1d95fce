"""Time and memory of whole commands at a usual size and at ten times that, for each reader, strategy and export."""

import json
import random
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

from benchmarks.harness import Detail, Row, run_command
from engine.packing.table import STRATEGIES
from tests.formats.graphengine import dumps
from tests.formats.onnx import models as onnx_models
from tests.formats.tflite import models as tflite_models
from tests.generate import random_graph

USUAL = 2000  # nodes or buffers
WEIGHTS = 2**32  # bytes, in an .om file


def _inputs(count: int) -> list[tuple[int, int]]:
    """For each node from 1 on, two earlier ones."""
    rng = random.Random(0)
    return [(index - 1, max(0, index - rng.randint(1, 8))) for index in range(1, count + 1)]


def _graph(folder: Path, count: int) -> Path:
    (folder / "graph.json").write_text(json.dumps(random_graph(0, count, streams=2, target="generic")))
    return folder / "graph.json"


def _list(folder: Path, count: int) -> Path:
    rng = random.Random(0)
    lines = [f"{index},{index},{index + rng.randint(1, 50)},{rng.randint(1, 2**16)}\n" for index in range(count)]
    (folder / "list.csv").write_text("id,lower,upper,size\n" + "".join(lines))
    return folder / "list.csv"


def _onnx(folder: Path, count: int) -> Path:
    body = "\n".join(f"t{index} = Add(t{a}, t{b})" for index, (a, b) in enumerate(_inputs(count), start=1))
    return onnx_models.save(folder, f"g (float[64] t0) => (float[64] t{count}) {{ {body} }}")


def _tflite(folder: Path, count: int) -> Path:
    tensors = [tflite_models.T(f"t{index}") for index in range(count + 1)]
    ops = [tflite_models.Op("ADD", f"t{a} t{b}", f"t{index}") for index, (a, b) in enumerate(_inputs(count), start=1)]
    return tflite_models.saved(folder, tflite_models.G(tensors, ops, "t0", f"t{count}"))


def _dump(form: str) -> Callable[[Path, int], Path]:
    def write(folder: Path, count: int) -> Path:
        ops = [dumps.op(f"t{index}", "Add", f"t{a} t{b}") for index, (a, b) in enumerate(_inputs(count), start=1)]
        message = dumps.dump(dumps.data("t0"), *ops, dumps.result(f"t{count}"))
        if form != "binary":
            return dumps.saved(folder, message, form)
        with (folder / "model.om").open("wb") as file:
            file.truncate(file.write(dumps.as_om(dumps.compressed(message), beyond=WEIGHTS)) + WEIGHTS)
        return folder / "model.om"

    return write


READ = "plan --strategy naive"
CASES = {
    "Read graph JSON": (_graph, READ),
    "Read a buffer list": (_list, READ),
    "Read ONNX": (_onnx, READ),
    "Read TFLite": (_tflite, READ),
    "Read a 4 GiB `.om`": (_dump("binary"), READ),
    "Read a GraphEngine model": (_dump("json"), READ),
    "Read a GraphEngine text dump": (_dump("proto"), READ),
    **{f"`{name}`": (_graph, f"plan --strategy {name}") for name in STRATEGIES if name != "naive"},
    "Both CSVs and the header": (_graph, f"{READ} --csv plan.csv --nodes-csv nodes.csv --header plan.h"),
    "`check`": (_graph, "check nodes.csv"),
    "HTML report": (_graph, f"{READ} --report report.html"),
}
IN_THE_MANUAL = ("Read graph JSON", "Read ONNX", "Read TFLite", "Read a 4 GiB `.om`", "`best`", "`check`")


def _measure(command: str, file: Path) -> tuple[float, int]:
    """Seconds, and the most memory held in MiB."""
    name, *options = command.split()
    with chdir(file.parent):
        result = run_command(name, file, *options)
    return result.seconds, result.peak_memory // 2**20


def rows(_data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        for name, (write, command) in CASES.items():
            usual = _measure(command, write(Path(small), USUAL))
            tenfold = _measure(command, write(Path(large), 10 * USUAL))
            row = {
                "Command": name,
                f"{USUAL:,} nodes": "{:.1f} s, {} MiB".format(*usual),
                f"{10 * USUAL:,} nodes": "{:.1f} s, {} MiB".format(*tenfold),
                "Time ratio": f"{tenfold[0] / usual[0]:.1f}",
            }
            yield row if name in IN_THE_MANUAL else Detail(row)


PARTS = {"scaling": rows}
