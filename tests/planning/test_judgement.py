"""One table of cases, through the API, the command, the page and the report."""

import json
from html import escape
from itertools import pairwise
from typing import NamedTuple

import pytest
from onnx.parser import parse_model
from plotly.io.json import to_json_plotly

import memplan
from engine.formats.tflite.editor import write_file
from memplan import Options
from tests.formats.tflite.models import G, Op, T, loaded
from tests.graphs import chain
from tests.runtimes.tflm.examples import conv, dense, transposed
from tests.workbench.examples import final_frame
from workbench.cli import main
from workbench.dashboard.session.request import options_query
from workbench.dashboard.session.server_state import ServerState

PLAIN = json.dumps(chain(64, 64, 64, target="generic")).encode()
CONVOLUTION = write_file(conv((1, 16, 16, 8), (3, 3)))
CUSTOM = loaded(G([T("x"), T("y")], [Op("MyOp", "x", "y")])).source.content
ARRAY = f"unsigned char model[] = {{{','.join(map(str, CONVOLUTION))}}};".encode()
OVERLAPPING = write_file(conv((1, 16, 16, 8), (3, 3))._replace(offsets=(0, -1, -1, 0)))
# The runtime's own planner puts the largest first, and leaves a gap that memplan's plan does not.
LENGTHS = {"a": 4000, "b": 2400, "c": 2000, "d": 3600}
SLICES = G(
    [T(name, (length,)) for name, length in LENGTHS.items()], [Op("X", *ends) for ends in pairwise("abcd")], "a", "d"
)
GREEDY = loaded(SLICES).source.content
ASSERTING = write_file(dense((1, 2, 16), 8))
FIRST_LAYER = write_file(conv((1, 16, 16, 1), (5, 5)))
RELU = parse_model(
    '<ir_version: 8, opset_import: ["": 17]> g (float[1000] x) => (float[1000] y) { y = Relu(x) }'
).SerializeToString()
KNOWN = {"operator_bytes": {"X": (0, 0)}}


def need(content, name="m.tflite", **options):
    return memplan.plan(memplan.load(content, name=name), Options(**options)).ram


def in_every_release(ram):
    return max([ram.total, *(each.total for each in ram.releases)])


class Case(NamedTuple):
    name: str
    content: bytes
    options: dict
    outcome: str
    status: int
    says: str = ""


CMSIS = {"kernels": "cmsis-nn", "ram": 2**20}
S3 = {"kernels": "esp32s3", "ram": need(FIRST_LAYER, kernels="esp32s3").total}
CASES = {
    "no budget": Case("m.json", PLAIN, {}, "no budget", 0),
    "to the byte": Case("m.json", PLAIN, {"ram": 128}, "fits", 0, "0 bytes to spare"),
    "a byte short": Case("m.json", PLAIN, {"ram": 127}, "impossible", 1, "1 byte too large"),
    "a poor strategy": Case("m.json", PLAIN, {"ram": 128, "strategy": "naive"}, "not found", 1, "one may exist"),
    "an arena": Case("m.tflite", CONVOLUTION, {"ram": in_every_release(need(CONVOLUTION))}, "fits", 0),
    "too small an arena": Case("m.tflite", CONVOLUTION, {"ram": need(CONVOLUTION).total - 1}, "impossible", 1),
    "the tensors alone": Case("m.tflite", CONVOLUTION, {"capacity": 4096}, "fits", 0, "tensors alone"),
    "once embedded": Case("m.tflite", GREEDY, {"ram": need(GREEDY, **KNOWN).as_given - 1, **KNOWN}, "fits", 0, "once"),
    "an unsafe file": Case("m.tflite", OVERLAPPING, {"ram": 2**20}, "fits", 0, "the file is unsafe"),
    "an unsafe file that keeps its plan": Case("m.lite", OVERLAPPING, {"ram": 2**20, "align": 4}, "unsafe", 1),
    "below a measurement": Case("m.tflite", GREEDY, {"ram": 39_999, "measured_ram": 40_000}, "may fit", 3, "measured"),
    "within a measurement": Case("m.tflite", GREEDY, {"ram": 40_000, "measured_ram": 40_000}, "fits", 0),
    "a custom operator": Case("m.tflite", CUSTOM, {"ram": 2**20}, "may fit", 3, "unknown size"),
    "a custom operator without a budget": Case("m.tflite", CUSTOM, {}, "no budget", 0),
    "a defect": Case("m.tflite", write_file(transposed(8, (4, 4))), {"kernels": "cmsis-nn"}, "cannot run", 1),
    "a defect within the budget": Case(
        "m.tflite",
        write_file(transposed(8, (4, 4))),
        {"kernels": "cmsis-nn", "ram": 2**20},
        "cannot run",
        1,
        "TRANSPOSE_CONV",
    ),
    "a proviso": Case("m.tflite", ASSERTING, CMSIS, "may fit", 3, "NDEBUG"),
    "an accepted proviso": Case("m.tflite", ASSERTING, {**CMSIS, "accept": "ndebug"}, "fits", 0),
    "a release that needs more": Case("m.tflite", FIRST_LAYER, S3, "may fit", 3, "esp-nn"),
    "the newest release named": Case("m.tflite", FIRST_LAYER, {**S3, "release": "1.4.0"}, "fits", 0),
    "an old release named": Case("m.tflite", FIRST_LAYER, {**S3, "release": "1.3.5+1.1.2"}, "impossible", 1),
    "a process": Case("m.onnx", RELU, {"ram": need(RELU, "m.onnx").total}, "fits", 0, "at most"),
    "a process that is a byte larger": Case("m.onnx", RELU, {"ram": need(RELU, "m.onnx").total - 1}, "not found", 1),
    "a process in no room": Case("m.onnx", RELU, {"ram": 2**20}, "impossible", 1, "certain"),
    "an array without const": Case("m.cc", ARRAY, {"ram": need(CONVOLUTION).total + 100}, "impossible", 1, "const"),
    "a const array": Case("m.cc", b"const " + ARRAY, {"ram": in_every_release(need(CONVOLUTION))}, "fits", 0),
}


def flags(options):
    return [
        word for key, text in options_query(Options(**options)).items() for word in (f"--{key.replace('_', '-')}", text)
    ]


def page_text(path, options, page, is_beside_itself=False):
    state = ServerState(path.parent)
    query = {"file": state.files.offer(path), "page": page, **options_query(Options(**options))}
    if is_beside_itself:
        query["others"] = query["file"]
    return json.dumps(json.loads(to_json_plotly(final_frame(state, query))), ensure_ascii=False)


@pytest.fixture
def command(capsys):
    def run(*words):
        status = main(list(map(str, words)))
        return status, capsys.readouterr().out

    return run


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_every_front_end_gives_the_engines_answer(case, tmp_path, command):
    (path := tmp_path / case.name).write_bytes(case.content)
    judgement = memplan.plan(memplan.load(path), Options(**case.options)).judgement
    assert judgement.outcome == case.outcome
    assert case.says in f"{judgement.headline} {judgement.reason}"

    status, text = command("plan", path, *flags(case.options), "--report", report := tmp_path / "report.html")
    assert status == case.status
    assert case.outcome == "no budget" or (judgement.headline in text and judgement.reason in text)
    assert escape(judgement.headline) in report.read_text()

    status, data = command("plan", path, *flags(case.options), "--json")
    assert (status, json.loads(data)["judgement"]["outcome"]) == (case.status, case.outcome)
    assert json.loads(data)["fits"] is ({0: True, 1: False, 3: None}[status] if judgement.check else None)

    page = page_text(path, case.options, "fit")
    assert judgement.headline in page and judgement.reason in page


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("case", [name for name, case in CASES.items() if case.name == "m.tflite"])
def test_the_command_embeds_what_the_api_does(case, force, tmp_path, command):
    case = CASES[case]
    (path := tmp_path / case.name).write_bytes(case.content)
    status, _ = command("embed", path, *flags(case.options), "-o", out := tmp_path / "out.tflite", *["--force"] * force)
    plan = memplan.plan(memplan.load(path), Options(**case.options))
    if case.outcome == "cannot run" or (case.status == 1 and not force):
        with pytest.raises(memplan.InputError, match="nothing is written"):
            memplan.embed(plan, force=force)
        assert (status, out.exists()) == (1, False)
    else:
        assert status == case.status or case.options.get("capacity")
        assert out.read_bytes() == memplan.embed(plan, force=force).content


def test_an_embedded_array_is_const_and_so_fits(tmp_path, command):
    (path := tmp_path / "in.cc").write_bytes(ARRAY)
    budget = in_every_release(need(CONVOLUTION))
    assert command("plan", path, "--ram", budget)[0] == 1
    assert command("embed", path, "--ram", budget, "-o", tmp_path / "out.cc")[0] == 0
    assert command("plan", tmp_path / "out.cc", "--ram", budget)[0] == 0
    assert f"ARENA_SIZE {need(CONVOLUTION).total}u" in (tmp_path / "out.h").read_text()


def test_a_plan_with_faults_never_fits(tmp_path, command):
    (path := tmp_path / "m.tflite").write_bytes(OVERLAPPING)
    checked = memplan.verify(memplan.load(path), None, Options(ram="1MiB"))
    assert (checked.fits, checked.verdict) == (False, "unsafe")
    status, text = command("check", path, "--ram", "1MiB")
    assert status == 1 and checked.judgement.headline in text and "It fits" not in text


@pytest.mark.parametrize(
    ("name", "outcome", "status"),
    [
        ("once embedded", "not found", 1),
        ("an unsafe file", "unsafe", 1),
        ("a custom operator", "may fit", 3),
        ("an unsafe file that keeps its plan", "unsafe", 1),
        ("an arena", "fits", 0),
    ],
)
def test_a_difference_judges_the_file_as_it_is(name, outcome, status, tmp_path, command):
    case = CASES[name]
    (path := tmp_path / case.name).write_bytes(case.content)
    model = memplan.load(path)
    difference = memplan.diff(model, model, Options(**case.options))
    assert (difference.new.judgement.outcome, bool(difference.passed)) == (outcome, status == 0)
    actual, text = command("diff", path, path, *flags(case.options))
    assert actual == status and difference.new.judgement.headline in text
    assert ("plan embedded, it fits" in text) == (status == 1 and case.status == 0)
    assert difference.new.judgement.headline in page_text(path, case.options, "others", is_beside_itself=True)


def test_one_strategy_that_fits_is_enough_for_a_comparison(tmp_path, command):
    (path := tmp_path / "m.json").write_bytes(PLAIN)
    assert [command("compare", path, "--ram", budget)[0] for budget in (128, 127)] == [0, 1]
    (path := tmp_path / "m.tflite").write_bytes(CUSTOM)
    assert command("compare", path, "--ram", "1MiB")[0] == command("plan", path, path, "--ram", "1MiB")[0] == 3


@pytest.mark.parametrize(
    ("name", "content", "options", "complaint"),
    [
        ("m.tflite", CONVOLUTION, {"runtime": "onnxruntime"}, "takes only ONNX models"),
        ("m.json", PLAIN, {"runtime": "tflm"}, "takes only TensorFlow Lite models"),
        ("m.tflite", CONVOLUTION, {"runtime": "tfl"}, "did you mean 'tflm'"),
        ("m.tflite", CONVOLUTION, {"measure": True}, "only to ONNX"),
        ("m.tflite", CONVOLUTION, {"accept": "ndebug,round"}, "did you mean 'rounding'"),
        ("m.json", PLAIN, {"release": "1.3.3"}, "only to TensorFlow Lite"),
    ],
)
def test_an_option_for_another_runtime_is_refused(name, content, options, complaint):
    with pytest.raises(memplan.InputError, match=complaint):
        need(content, name, **options)


def test_the_runtime_can_be_named():
    assert need(CONVOLUTION, runtime="tflm") == need(CONVOLUTION)


def test_a_file_that_loses_its_plan_has_grown():
    bare = memplan.load(GREEDY)
    embedded = memplan.load(memplan.embed(memplan.plan(bare)).content)
    assert not memplan.diff(embedded, bare, max_growth=0).passed
    assert memplan.diff(bare, embedded, max_growth=0).passed


def test_a_comparison_says_that_an_unsafe_file_needs_its_plan():
    *own, stored = memplan.compare(memplan.load(OVERLAPPING), Options(ram="1MiB"))
    assert ({plan.judgement.phrase for plan in own}, stored.judgement.outcome) == ({"fits, once embedded"}, "unsafe")


def test_a_set_names_the_model_that_cannot_run():
    contents = {"sound.tflite": CONVOLUTION, "wrong.tflite": write_file(transposed(8, (4, 4)))}
    shared = memplan.plan([memplan.load(each, name=name) for name, each in contents.items()], Options(**CMSIS))
    assert shared.judgement.reason.startswith("In wrong.tflite: ")


def test_bytes_for_a_built_in_operator_are_said_to_need_another_kernel():
    assert "kernels of your own for CONV_2D" in " ".join(need(CONVOLUTION, operator_bytes={"CONV_2D": 0}).notes)
