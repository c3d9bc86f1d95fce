import re
import struct
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from engine.base.errors import UnsafePlanError
from engine.base.processes import CrashedError
from engine.deploy.compiled import references
from engine.deploy.compiled.comparison import compare
from engine.deploy.compiled.inputs import seeded_runs
from engine.formats.tflite.file import FileOperator
from engine.formats.tflite.mediapipe import TRANSPOSED_CONVOLUTION
from engine.ops.operator import Operand, Quantization
from tests.codegen.drafts import RandomDraft
from tests.codegen.networks import state
from tests.codegen.networks.network import RandomNetwork
from tests.codegen.running import code_of, outputs_of, plan_of

pytest.importorskip("tflite_micro")


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """No comparison leaves a file behind, however it ends."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.delenv("CC", raising=False)
    yield
    assert not list(folder.iterdir())


@pytest.fixture(autouse=True)
def interpreter_in_this_process(request, monkeypatch):
    """It is quicker. The tests that name `apart` keep the process of its own."""
    if "apart" not in request.fixturenames:
        monkeypatch.setattr(references, "call", lambda function, *arguments, **_: function(*arguments))


@pytest.fixture
def apart():
    pass


def classifier(dtype="int8", **options):
    d = RandomDraft()
    x = d.conv(d.depthwise(d.conv(d.new_input((1, 16, 8, 3), dtype), 8)), 4)
    x = d.dense(d.pool("AVERAGE_POOL_2D", x, (16, 8)), 3)
    d.result("SOFTMAX", [x], (1, 3), dtype, 1 / 256, -128, beta=1.0)
    return plan_of(d.file(), **options)


def planted(plan, step, statement):
    """The code, with a statement before that step shows its row `out`."""
    name, source, header = code_of(plan)
    made = f"MEMPLAN_ROW_MADE({step}, "
    assert source.count(made) == 1
    return name, source.replace(made, f"{{ {statement} }}\n{made}"), header


def compiler(tmp_path, monkeypatch, script):
    path = tmp_path / "my cc"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    monkeypatch.setenv("CC", f"'{path}' -g")


@pytest.mark.parametrize("by_rows", [False, True])
def test_right_code_is_identical(by_rows, apart):
    plan = classifier(input_by_rows=by_rows)
    assert compare(plan, *code_of(plan, "1 wake.v2")) == (
        True,
        "Compared with TFLite Micro: identical, bit for bit, in 6 tensors over 4 runs.",
    )


def test_a_fault_that_the_softmax_hides_is_found_in_its_own_tensor(monkeypatch):
    plan = classifier()
    code = planted(plan, 2, "if (turn == 9) ((int8_t *)out)[5] ^= 1;")
    feeds = [run.inputs for run in seeded_runs(plan.runtime.networks[0].inputs, [4], 0)]
    right = outputs_of(plan, feeds)
    monkeypatch.setattr("tests.codegen.running.code_of", lambda _: code)
    assert np.array_equal(outputs_of(plan, feeds), right)
    with pytest.raises(
        UnsafePlanError, match=r"tensor 't6' of node 'DEPTHWISE_CONV_2D_1' differs in run 1: element 581 "
    ):
        compare(plan, *code)


def test_a_float_that_is_off_by_a_thousandth_is_found():
    plan = classifier("float32")
    with pytest.raises(UnsafePlanError, match="DEPTHWISE_CONV_2D_1"):
        compare(plan, *planted(plan, 2, "if (turn == 9) ((float *)out)[5] *= 1.001f;"))


def test_a_nan_in_place_of_a_number_is_found():
    plan = classifier("float32")
    with pytest.raises(UnsafePlanError, match="is nan and not"):
        compare(plan, *planted(plan, 1, "if (turn == 3) memset(out, 255, 4);"))


def test_rounding_neither_grows_with_depth_nor_tips_what_follows():
    d = RandomNetwork(0, "float32")
    x = d.new_input((1, 8, 8, 4), "float32")
    for _ in range(40):  # a chaotic map, in which a last bit would grow until nothing agrees
        x = d.rescaled("SIN", [d.rescaled("MUL", [x, d.floats(5)])])
    d.new_result("QUANTIZE", [x], (1, 8, 8, 4), "int16", 1)
    d.result("ARG_MAX", [x, d.ints([3])], (1, 8, 8), "int32", output_type=2)
    plan = plan_of(d.file())
    name, source, header = code_of(plan)
    source, count = re.subn(r"MEMPLAN_ROW_MADE\((\d|[1-7]\d|80), ", r"*(float *)out *= 1.000001f; \g<0>", source)
    assert count == 80
    assert compare(plan, name, source, header) == (
        True,
        "Compared with TFLite Micro in 82 tensors over 4 runs, each layer on the interpreter's own inputs: "
        "equal, except that floats differ by rounding.",
    )


def test_a_sum_that_cancels_may_be_all_rounding():
    d = RandomNetwork(0, "float32")
    x = d.new_input((1, 64), "float32")
    centred = d.rescaled("SUB", [x, d.rescaled("MEAN", [x, d.ints([1])], (1, 1), keep_dims=True)])
    d.rescaled("SUM", [centred, d.ints([1])], (1,))
    plan = plan_of(d.file())
    assert "rounding" in compare(plan, *planted(plan, 3, "*(float *)out += 2e-8f;")).message


def test_what_follows_from_nan_raises_no_alarm_and_is_not_called_equal():
    d = RandomNetwork(0, "float32")
    d.new_result("QUANTIZE", [d.rescaled("LOG", [d.new_input((1, 64), "float32")])], (1, 64), "int8")
    plan = plan_of(d.file())
    name, source, header = planted(
        plan, 1, "seen = 0; for (int at = 0; at < 64; at++) seen |= isnan(((float *)out)[at]);"
    )
    source = source.replace("MEMPLAN_ROW_MADE(2, ", "if (seen) *(int8_t *)out ^= 64; MEMPLAN_ROW_MADE(2, ")
    comparison = compare(plan, name, "static int seen;\n" + source, header)
    assert comparison.is_compared
    assert "1 of them could not be judged, being computed from NaN" in comparison.message


def test_nan_in_the_state_excuses_its_layer_until_the_next_reset(monkeypatch):
    d = RandomNetwork(0, "float32")
    state.svdf(d, "SVDF", d.new_input((1, 8), "float32"))
    plan = plan_of(d.file())
    runs = seeded_runs(plan.runtime.networks[0].inputs, [2, 2], 0)
    runs[0].inputs[0][:] = np.nan
    monkeypatch.setattr("engine.deploy.compiled.comparison.seeded_runs", lambda *_: runs)

    def wrong_in(run):
        return planted(plan, 1, f"static int runs; if (++runs == {run}) *(float *)out = 77;")

    assert "computed from NaN" in compare(plan, *wrong_in(2)).message
    with pytest.raises(UnsafePlanError, match="differs in run 3"):
        compare(plan, *wrong_in(3))


def streaming():
    d = RandomNetwork(0, "int8")
    state.lstm(d, "UNIDIRECTIONAL_SEQUENCE_LSTM", state.resource(d, "CALL_ONCE", d.new_input((1, 2, 1, 8), "int8")))
    return plan_of(d.file())


def test_state_is_carried_on_and_reset():
    plan = streaming()
    name, source, header = code_of(plan)
    assert compare(plan, name, source, header).message.endswith("over 100 runs, with state carried on and a reset.")
    start = "void model_reset(void *state_bytes)\n{"
    assert start in source
    with pytest.raises(UnsafePlanError, match="differs in run 1"):
        compare(plan, name, source.replace(start, start + "return;"), header)
    forgetful = re.sub(r"void model_run\(.*\n\{", r"\g<0> model_reset(state_bytes);", source)
    with pytest.raises(UnsafePlanError, match="differs in run 2"):
        compare(plan, name, forgetful, header)


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("arena[-1] = 0;", "it writes outside its arena"),
        ("arena[MODEL_ARENA_BYTES] = 0;", "it writes outside its arena"),
        ("__builtin_trap();", "it crashed with signal"),
        ("if (turn == 15) return;", "it leaves out a row"),
    ],
)
def test_code_that_misbehaves_is_withheld(statement, complaint):
    plan = classifier()
    with pytest.raises(UnsafePlanError, match=complaint):
        compare(plan, *planted(plan, 1, statement))


def test_an_output_that_is_sought_in_the_wrong_place_is_found():
    plan = classifier()
    name, source, header = code_of(plan)
    with pytest.raises(UnsafePlanError, match=r"the output .* differs after run 1"):
        compare(
            plan, name, source.replace("(const uint8_t *)arena_bytes + ", "(const uint8_t *)arena_bytes + 1 + "), header
        )


def test_a_stored_plan_does_not_spoil_the_inner_tensors():
    d = RandomDraft()
    x = d.new_input((1, 4, 4, 4), "int8")
    d.conv(d.conv(d.conv(x, 4), 4), 4)
    file = d.file()
    places = iter((0, 64, 0, 64))
    plan = plan_of(file._replace(offsets=tuple(-1 if each.data else next(places) for each in file.tensors)))
    assert "bit for bit, in 3 tensors" in compare(plan, *code_of(plan)).message


def beyond_micro():
    d = RandomDraft()
    d.new_result("RELU_N1_TO_1", [d.conv(d.new_input((1, 8, 8, 3), "int8"), 4)], (1, 8, 8, 4), "int8")
    return plan_of(d.file())


def test_what_micro_cannot_load_is_compared_with_litert():
    pytest.importorskip("ai_edge_litert")
    plan = beyond_micro()
    assert compare(plan, *code_of(plan)).message.startswith("Compared with LiteRT's reference kernels")
    with pytest.raises(UnsafePlanError, match=r"differs from LiteRT's reference kernels: .*CONV_2D_0"):
        compare(plan, *planted(plan, 1, "*(int8_t *)out ^= 4;"))


def test_litert_stands_in_when_micro_crashes(monkeypatch):
    def call(function, *arguments, **_):
        if function is references.MICRO.execute:
            raise CrashedError("it crashed with signal 6")
        return function(*arguments)

    pytest.importorskip("ai_edge_litert")
    monkeypatch.setattr(references, "call", call)
    plan = classifier()
    assert compare(plan, *code_of(plan)).message.startswith("Compared with LiteRT")


def test_an_interpreter_that_aborts_proves_nothing(apart):
    d = RandomDraft()
    x = d.input((1, 2000), "int8", scale=1 / 1024)  # the sum of the exponentials is too large for both
    d.result("SOFTMAX", [x], (1, 2000), "int8", 1 / 256, -128, beta=1.0)
    plan = plan_of(d.file())
    comparison = compare(plan, *code_of(plan))
    assert not comparison.is_compared
    assert "cannot run this model (it crashed with signal 6)" in comparison.message


def test_a_cast_out_of_range_raises_no_alarm():
    d = RandomNetwork(0, "float32")
    d.result("CAST", [d.rescaled("MUL", [d.new_input((1, 64), "float32"), d.floats(100)])], (1, 64), "int8", None)
    plan = plan_of(d.file())
    assert compare(plan, *code_of(plan)).is_compared


def test_litert_rounds_an_lstm_otherwise_and_still_shows_a_fault(public_data, monkeypatch):
    pytest.importorskip("ai_edge_litert")
    monkeypatch.setattr(references.Reference, "interpreters", [references.LITERT])
    plan = plan_of((public_data / "tflite" / "trained_lstm_int8.tflite").read_bytes())
    assert "integers are rounded otherwise by at most" in compare(plan, *code_of(plan)).message
    with pytest.raises(UnsafePlanError, match="LSTM"):
        compare(plan, *planted(plan, 1, "*(int8_t *)out ^= 64;"))


def test_the_operator_of_mediapipe_is_compared_with_xnnpack():
    pytest.importorskip("ai_edge_litert")
    d = RandomDraft()
    x = d.conv(d.new_input((1, 4, 4, 3), "float32"), 4)
    inputs, options = (x, *d.parameters(x, (2, 2, 2, 4))), struct.pack("<3i", 1, 2, 2)
    outputs = (d.tensor((1, 8, 8, 2), "float32"),)
    d.operators.append(FileOperator(TRANSPOSED_CONVOLUTION, inputs, outputs, is_custom=True, custom_options=options))
    plan = plan_of(d.file())
    assert re.match("Compared with LiteRT with XNNPACK.* in 2 tensors", compare(plan, *code_of(plan)).message)


def test_an_old_package_may_be_one_step_off_and_says_so(monkeypatch):
    monkeypatch.setattr(references, "version", lambda _: "0.dev20260801120000")
    plan = classifier()
    message = compare(plan, *planted(plan, 2, "*(int8_t *)out ^= 1;")).message
    assert "upgrade tflite-micro" in message
    assert message.endswith("integers are rounded otherwise by at most 1.")
    with pytest.raises(UnsafePlanError, match="upgrade tflite-micro"):
        compare(plan, *planted(plan, 2, "*(int8_t *)out ^= 2;"))


def test_it_says_which_package_is_missing(monkeypatch):
    monkeypatch.setattr(references, "find_spec", lambda _: None)
    for plan, package in ((classifier(), "run-tflite"), (beyond_micro(), "ai-edge-litert")):
        comparison = compare(plan, *code_of(plan))
        assert not comparison.is_compared
        assert re.match(f"The code was NOT compared .*{package}", comparison.message)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'ld: error: no _exit'; exit 1", "ld: error: no _exit"),
        ("printf '\\177ELF\\0\\0\\0' > program; chmod +x program", "does not run on this computer"),
        ("true", "does not run on this computer"),
    ],
)
def test_a_compiler_for_another_computer_proves_nothing(script, cause, tmp_path, monkeypatch):
    compiler(tmp_path, monkeypatch, script)
    plan = classifier()
    comparison = compare(plan, *code_of(plan))
    assert not comparison.is_compared
    assert cause in comparison.message
    assert "set CC" in comparison.message


@pytest.mark.parametrize("command", ["no-such-compiler", "'open"])
def test_without_a_compiler_nothing_is_claimed(command, monkeypatch):
    monkeypatch.setenv("CC", command)
    plan = classifier()
    comparison = compare(plan, *code_of(plan))
    assert not comparison.is_compared
    assert "set CC" in comparison.message


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("is_interrupt", [False, True])
def test_stopping_ends_the_compiler_and_what_it_started(is_interrupt, tmp_path, monkeypatch):
    record, stop = tmp_path / "pid", threading.Event()
    compiler(tmp_path, monkeypatch, f"mktemp; sleep 100 & echo $! > {record}.new; mv {record}.new {record}; wait")

    def stop_once_it_runs(*_):
        while not record.exists():
            time.sleep(0.01)
        if is_interrupt:
            raise KeyboardInterrupt
        stop.set()

    monkeypatch.setattr(references.Reference, "results", stop_once_it_runs)
    plan = classifier()
    if is_interrupt:
        with pytest.raises(KeyboardInterrupt):
            compare(plan, *code_of(plan), stop)
    else:
        comparison = compare(plan, *code_of(plan), stop)
        assert not comparison.is_compared
        assert "it was stopped" in comparison.message
    deadline = time.monotonic() + 10
    while is_running(record.read_text().strip()):
        assert time.monotonic() < deadline


def test_code_that_never_ends_is_ended(monkeypatch):
    monkeypatch.setattr("engine.deploy.compiled.comparison.RunSize.seconds", 0.3)
    plan = classifier()
    comparison = compare(plan, *planted(plan, 1, "for (;;) {}"))
    assert not comparison.is_compared
    assert "did not finish" in comparison.message


@pytest.mark.parametrize(("dtype", "zero"), [("int8", -128), ("int8", 20), ("uint8", 0), ("int16", 0)])
def test_inputs_are_varied_and_off_the_rails(dtype, zero):
    limits = np.iinfo(dtype)
    for run in seeded_runs([Operand("x", (1, 32, 32, 3), dtype, Quantization((0.1,), (zero,)))], [4], 0):
        (values,) = run.inputs
        assert np.isin(values, [limits.min, limits.max]).mean() < 0.02
        assert len(np.unique(values)) > 20
