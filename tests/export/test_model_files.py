"""No output replaces a file of the user's, and a written ONNX model finds its weights."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import engine
from engine.base.errors import InputError
from engine.export.model_files import ModelOutput
from tests.formats.onnx.models import parse
from tests.formats.tflite.models import residual, saved
from workbench.cli import main

EARLIER_HEADER = Path(__file__).with_name("earlier_header.txt").read_text()  # from before headers had a checksum


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        Path(name).mkdir()


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def succeeds(command):
    assert main(command.split()) == 0


@pytest.fixture
def refused(capsys, monkeypatch):
    """With nothing changed, and before any planning."""

    def check(command, cause):
        before = snapshot()
        with monkeypatch.context() as patch:
            patch.setattr("engine.planning.solver.Solver.__init__", lambda *_, **__: pytest.fail("the work started"))
            assert main(command.split()) == 2
        assert cause in capsys.readouterr().err
        assert snapshot() == before

    return check


@pytest.fixture
def array():
    saved(Path(), residual())
    succeeds("embed model.tflite -o model.cc")
    return Path("model.h")


@pytest.mark.parametrize("command", ["embed", "shrink"])
@pytest.mark.parametrize("text", ["extern const unsigned char g_model[];\n", ""])
def test_a_header_of_the_users_stays(array, refused, command, text):
    array.write_text(text)
    refused(f"{command} model.tflite -o model.cc", "model.h: the output's header would replace this file")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("is_earlier", [False, True])
def test_memplans_own_header_is_replaced(array, is_earlier, line_end):
    current = array.read_bytes()
    array.write_text(EARLIER_HEADER if is_earlier else current.decode(), newline=line_end)
    succeeds("embed model.tflite -o model.cc")
    assert array.read_bytes() == current


@pytest.mark.parametrize("is_earlier", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("template", "#define LABELS 3\ntemplate"),
        ("/* A TFLite", "// Copyright\n/* A TFLite"),
        ("_ALIGNMENT 16u", "_ALIGNMENT (2 * 16)"),
        ("_MODEL_H */\n", "_MODEL_H */\nint label(void);\n"),
    ],
)
def test_an_edited_header_stays(array, refused, is_earlier, old, new):
    array.write_text((EARLIER_HEADER if is_earlier else array.read_text()).replace(old, new))
    refused("embed model.tflite -o model.cc", "it was edited")


def test_the_header_of_the_input_stays_although_memplan_wrote_it(array, refused):
    Path("model.cc").rename("model.cpp")
    refused("embed model.cpp -o model.cc", "belongs to the input file model.cpp")
    refused("plan model.cpp --header model.h", "belongs to the input")
    Path("model.cpp").rename("renamed.cpp")
    refused("shrink renamed.cpp -o model.cc", "belongs to the input")
    succeeds("embed model.tflite -o whole.h")
    refused("embed whole.h -o whole.cc", "this is the input file")


def test_the_store_is_an_input(array, refused):
    Path("store.json").write_text('{"version": 1}')
    refused("embed model.tflite --store store.json -o store.json", "this is the input file")


def external(path="a/m.onnx", scale=1, locations=("w.bin", "w.bin")):
    """The second weight lies in a branch, and states no length."""
    model = parse("""g (float[1, 4] x) => (float[1, 4] y) <bool yes = {1}> {
        t = MatMul(x, w)
        y = If(yes) <then_branch = a () => (float[1, 4] p) { p = Add(t, v) },
                     else_branch = b () => (float[1, 4] q) { q = Neg(t) }>
    }""")
    graphs, files = [model.graph, model.graph.node[1].attribute[0].g], dict.fromkeys(locations, b"")
    for graph, name, shape, location in zip(graphs, "wv", [(4, 4), (4,)], locations, strict=True):
        tensor = onnx.numpy_helper.from_array(np.full(shape, scale * len(shape), np.float32), name)
        length = len(tensor.raw_data) if name == "w" else None
        onnx.external_data_helper.set_external_data(tensor, location, len(files[location]), length)
        files[location] += tensor.raw_data
        tensor.ClearField("raw_data")
        graph.initializer.append(tensor)
    for location, content in files.items():
        (Path(path).parent / location).parent.mkdir(exist_ok=True)
        (Path(path).parent / location).write_bytes(content)
    Path(path).write_bytes(model.SerializeToString())


def scale_of(path):
    onnx.checker.check_model(onnx.load(path))
    (y,) = onnxruntime.InferenceSession(path).run(None, {"x": np.ones((1, 4), np.float32)})
    (value,) = np.unique(y)
    return value / 9


def listed(folder):
    return " ".join(sorted(path.name for path in Path(folder).iterdir()))


@pytest.mark.parametrize(
    "command",
    [
        *(f"plan a/m.onnx {flag} " for flag in ("--csv", "--nodes-csv", "--header", "--report", "--store")),
        "plan a/m.onnx --table variables=",
        "plan b/m.onnx a/m.onnx --header ",
        "embed a/m.onnx -o ",
        "shrink a/m.onnx -o ",
    ],
)
def test_external_weights_are_inputs(refused, command):
    external(locations=("w.bin", "v.bin"))
    external("b/m.onnx")
    Path("soft").symlink_to("a/v.bin")
    os.link("a/v.bin", "hard")
    for output in ("a/w.bin", "b/../a/v.bin", "soft", "hard"):
        refused(command + output, "belongs to the input file a/m.onnx")


@pytest.mark.parametrize("command", ["embed", "shrink"])
@pytest.mark.parametrize("locations", [("w.bin", "w.bin"), ("w.bin", "deep/v.bin")])
def test_a_model_in_another_folder_has_its_own_weights(command, locations):
    for scale in (1, 2):
        external(scale=scale, locations=locations)
        succeeds(f"{command} a/m.onnx -o b/new.onnx")
        assert scale_of("b/new.onnx") == scale
        assert listed("b") == "new.onnx new.onnx.data"


def test_weights_that_the_model_finds_are_not_copied():
    external()
    external("b/m.onnx")
    for folder in "ab":
        succeeds(f"embed a/m.onnx -o {folder}/new.onnx")
        assert (scale_of(f"{folder}/new.onnx"), listed(folder)) == (1, "m.onnx new.onnx w.bin")


def test_other_weights_of_the_same_name_are_neither_used_nor_replaced():
    external()
    external("b/other.onnx", 5, ("w.bin", "new.onnx.data"))
    for _ in range(2):
        succeeds("embed a/m.onnx -o b/new.onnx")
    assert (scale_of("b/new.onnx"), scale_of("b/other.onnx")) == (1, 5)
    assert listed("b") == "new.onnx new.onnx.2.data new.onnx.data other.onnx w.bin"


def test_a_model_that_was_renamed_keeps_its_weights():
    external()
    succeeds("embed a/m.onnx -o b/new.onnx")
    Path("b/new.onnx").rename("b/kept.onnx")
    external(scale=2)
    succeeds("embed a/m.onnx -o b/new.onnx")
    assert (scale_of("b/kept.onnx"), scale_of("b/new.onnx")) == (1, 2)


def test_a_copy_that_was_edited_stays():
    external()
    succeeds("embed a/m.onnx -o b/new.onnx")
    edited = b"1234" + Path("b/new.onnx.data").read_bytes()[4:]
    Path("b/new.onnx.data").write_bytes(edited)
    succeeds("embed a/m.onnx -o b/new.onnx")
    assert (scale_of("b/new.onnx"), Path("b/new.onnx.data").read_bytes()) == (1, edited)


def test_new_weights_never_replace_those_of_the_input():
    external()
    succeeds("embed a/m.onnx -o b/new.onnx")
    model = engine.load(Path("b/new.onnx").rename("b/old.onnx"))
    external(scale=3)
    content, weights = Path("a/m.onnx").read_bytes(), {"w.bin": Path("a/w.bin").read_bytes()}
    written = ModelOutput(model, Path("b/new.onnx")).write(content, engine.plan(model).ram, weights)
    assert written == [Path("b/new.onnx"), Path("b/new.onnx.2.data")]
    assert (scale_of("b/old.onnx"), scale_of("b/new.onnx")) == (1, 3)


def test_a_model_and_weights_that_are_links_into_a_cache(refused):
    external()
    Path("view").mkdir()
    for name, blob in (("m.onnx", "1"), ("w.bin", "2")):
        Path("view", name).symlink_to(Path("a", name).rename(f"a/{blob}").resolve())
    refused("plan view/m.onnx --csv a/2", "belongs to the input")
    succeeds("embed view/m.onnx -o b/new.onnx")
    assert scale_of("b/new.onnx") == 1


def test_nothing_outside_the_models_folder_is_copied(refused):
    external(locations=("../w.bin", "../w.bin"))
    refused("embed a/m.onnx -o new.onnx", "outside the model's folder")


def test_weights_that_are_absent_are_not_needed_and_short_ones_are_refused():
    external()
    Path("a/w.bin").write_bytes(b"short")
    model = engine.load("a/m.onnx")
    with pytest.raises(InputError, match=r"lies past the end of 'w\.bin'"):
        ModelOutput(model, Path("b/new.onnx")).write(model.source.content, engine.plan(model).ram)
    Path("a/w.bin").unlink()
    succeeds("embed a/m.onnx -o b/new.onnx")
    assert listed("b") == "new.onnx"
