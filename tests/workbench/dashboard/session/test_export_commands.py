"""Every download comes with the commands that make it. These tests run them."""

import io
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.formats.onnx.models import save
from tests.transforms.onnx.test_weighing import heavy
from tests.workbench.examples import MARKUP, WITH_MARKUP, final_frame, write_hard_list, write_json
from tests.workbench.networks import network
from workbench.cli import main
from workbench.dashboard.session.export_commands import CHECK
from workbench.dashboard.session.exports import export, exports_of
from workbench.dashboard.session.files import DEFAULT_SAMPLE, SAMPLE_QUERIES, samples
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.session.ways import shrinking
from workbench.dashboard.views.frame import frame

CAMERA = {"file": DEFAULT_SAMPLE}
DECODER = {"file": "decoder.onnx", **SAMPLE_QUERIES["decoder.onnx"], "page": ""}


@pytest.fixture
def state(tmp_path, monkeypatch):
    """The commands run beside the samples."""
    (tmp_path / "uploads").mkdir()
    for name, file in samples().items():
        shutil.copy(file.path, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    return ServerState(tmp_path / "uploads")


def upload(state, path):
    with Path(path).open("rb") as stream:
        return state.files.receive(Path(path).name, stream)


def shown(state, query):
    drawn = final_frame(state, query)
    assert drawn["plan"], drawn["refusal"]
    return state.plan(drawn["plan"])


def in_process(line):
    return main(shlex.split(line)[1:])


def in_a_shell(line):
    script = f'memplan() {{ {shlex.quote(sys.executable)} -m memplan "$@"; }}; {line}'
    paths = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, filter(None, sys.path)))}
    return subprocess.run(["sh", "-c", script], env=os.environ | paths, capture_output=True, check=False).returncode


def assert_commands_make(current, kind, run=in_process):
    name, download = export(current, kind)
    content = download.content.encode() if isinstance(download.content, str) else download.content
    expected = {name: content}
    if name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            expected = {each: archive.read(each) for each in archive.namelist() if not each.endswith("_example.c")}
    assert download.commands
    for label, line in download.commands:
        status = run(line)
        assert status == 0 if label == CHECK else status in (0, 1), line
    for each, content in expected.items():
        written = Path(each).read_bytes()
        # The command signs a file of weights, so that it can replace it later.
        assert (written[: len(content)] if each.endswith(".data") else written) == content, download.commands
    return download


@pytest.mark.parametrize(
    "query",
    [
        CAMERA | {"ram": "100KiB", "kernels": "esp32s3", "strategy": "size / life", "accept": "ndebug"},
        CAMERA | {"pins": "stem=slow\npicture=4096", "align": "4", "external": "outputs"},
        CAMERA | {"pools": "sram=60000\npsram", "in_place": "on", "reorder": "on"},
        {"file": "transformer.json", "capacity": "100MiB", "seed": "3", "effort": "0.5"},
        DECODER | {"session": "no-memory-pattern"},
    ],
)
def test_each_export_of_a_new_plan_is_what_its_command_writes(state, query):
    current = shown(state, query)
    kinds = [kind for kind, each in exports_of(current).items() if each.title and kind != "report"]
    assert {"buffers", "nodes", "conflicts", "header"} <= set(kinds)
    for kind in kinds:
        is_model = kind in ("model", "firmware")
        download = assert_commands_make(current, f"{kind}-forced" if is_model else kind)
        assert (download.commands[-1][0] == CHECK) == (kind in ("buffers", "nodes"))


def test_the_variable_store_and_the_report_have_commands(state):
    with_variables = next(
        current
        for name in samples()
        if name.endswith(".json") and (drawn := final_frame(state, {"file": name}))["plan"]
        if "store" in exports_of(current := state.plan(drawn["plan"]))
    )
    assert_commands_make(with_variables, "store")
    name, download = export(shown(state, CAMERA | {"ram": "64KiB"}), "report")
    assert in_process(download.commands[0][1]) == 1
    assert "It does not fit" in Path(name).read_text()


def test_names_survive_a_real_shell(state):
    path = write_json(Path("-it's $(a) `b` *.json"), WITH_MARKUP)
    query = {"file": upload(state, path), "pins": f"{MARKUP}=slow", "strategy": "-size * (life + 1)"}
    assert_commands_make(shown(state, query), "buffers", in_a_shell)


def test_plans_from_elsewhere_are_made_by_check_and_embed(state):
    main(["plan", DEFAULT_SAMPLE, "--strategy", "greedy", "--csv", "mine.csv"])
    main(["embed", DEFAULT_SAMPLE, "--strategy", "skyline", "--force", "-o", "stored.tflite"])
    uploaded = shown(state, CAMERA | {"strategy": "given", "given": upload(state, "mine.csv")})
    stored = shown(state, {"file": upload(state, "stored.tflite"), "strategy": "stored"})
    for current in (uploaded, stored):
        for kind in ("nodes", "header", "firmware-forced"):
            assert_commands_make(current, kind)


@pytest.mark.parametrize("more", [{"ram": "64KiB"}, {"kernels": "dsp", "input_by_rows": "on"}, {"ram": "slowed"}])
def test_compiled_code_is_what_its_command_writes(state, more):
    query = CAMERA | {"runtime": "compiled", **more}
    if more.get("ram") == "slowed":
        query["ram"] = str(shown(state, query | {"ram": ""}).plan.ram.total - 1)
    current = shown(state, query)
    assert current.plan.is_slowed == (more.get("ram") == "slowed")
    current.answers["verification"] = True, "Taken for granted here."
    assert_commands_make(current, "code", lambda line: in_process(f"{line} --no-verify"))
    assert_commands_make(current, "buffers")


def test_a_shrunk_model_is_what_its_command_writes_also_when_picked_or_forced(state):
    Path("net.tflite").write_bytes(network())
    query = {"file": upload(state, "net.tflite"), "ram": "19000", "shrunk": "on", "extra_work": "0%"}
    best = shown(state, query)
    assert_commands_make(best, "buffers")
    choices = shrinking(Visit(state, "tab", query))[1].gaining
    pick = next(key for key, each in choices.items() if each.ram != best.plan.ram.total)
    assert "--pick" in assert_commands_make(shown(state, query | {"pick": pick}), "firmware-forced").commands[0][1]
    assert "--force" in assert_commands_make(shown(state, query | {"ram": "8KiB"}), "model-forced").commands[0][1]


def test_shrunk_weights_come_beside_their_model(state, tmp_path):
    current = shown(state, {"file": upload(state, save(tmp_path, heavy(layers=2))), "shrunk": "on", "ram": "26MiB"})
    with zipfile.ZipFile(io.BytesIO(assert_commands_make(current, "model").content)) as archive:
        assert {each: archive.read(each) for each in archive.namelist()} == current.shrinkage.shrunk.files
        assert len(archive.namelist()) == 2


def test_a_plan_of_an_unfinished_search_says_that_the_command_may_differ(state):
    query = {"file": upload(state, write_hard_list(Path("hard.csv"))), "effort": "1000"}
    while not frame(Visit(state, "tab", query))["plan"]:
        pass
    state.jobs.cancel("tab", "plan")
    assert "may find another" in export(shown(state, query), "buffers")[1].notes[-1]
    assert export(shown(state, CAMERA), "buffers")[1].notes == []


def test_a_model_from_vela_has_no_header_and_no_file_for_another_plan(state, public_data):
    path = Path(shutil.copy(public_data / "tflite" / "person_detect_vela.tflite", "vela.tflite"))
    query = {"file": upload(state, path)}
    forced = assert_commands_make(shown(state, query | {"ram": "1KiB"}), "model-forced")
    assert (forced.content, "--force" in forced.commands[0][1]) == (path.read_bytes(), False)
    assert {"header", "model"} <= exports_of(shown(state, query)).keys()
    other = shown(state, query | {"strategy": "greedy", "other_plan": "on"})
    assert other.plan.strategy == "greedy"
    assert not {"header", "model", "firmware"} & exports_of(other).keys()
