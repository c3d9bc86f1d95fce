"""The comparison of code that only an Arm core can run."""

import shutil

import pytest

from engine.base.errors import UnsafePlanError
from engine.deploy.compiled import board, references
from engine.deploy.compiled.comparison import compare
from tests.codegen.board.emulator import needs_board
from tests.codegen.running import code_of
from tests.deploy.compiled.test_comparison import classifier, planted

pytestmark = needs_board


@pytest.fixture(autouse=True)
def interpreter_in_this_process(monkeypatch):
    monkeypatch.setattr(references, "call", lambda function, *arguments, **_: function(*arguments))


@pytest.mark.parametrize(("kernels", "core", "by_rows"), [("dsp", "cortex-m4", False), ("helium", "cortex-m55", True)])
def test_right_code_is_identical(kernels, core, by_rows, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    plan = classifier(kernels=kernels, input_by_rows=by_rows)
    assert compare(plan, *code_of(plan)) == (
        True,
        "Compared with TFLite Micro: identical, bit for bit, in 6 tensors over 4 runs. "
        f"The code was built for {core}, and ran on an emulator.",
    )


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("if (turn == 9) ((int8_t *)out)[5] ^= 1;", "'DEPTHWISE_CONV_2D_1' differs in run 1: element 581 "),
        ("arena[-1] = 0;", "outside its arena"),
        ('__asm__("udf #0");', "the processor faults"),
    ],
)
def test_wrong_code_is_withheld(statement, complaint):
    plan = classifier(kernels="dsp")
    with pytest.raises(UnsafePlanError, match=complaint):
        compare(plan, *planted(plan, 2, statement))


def test_a_board_that_is_too_small_proves_nothing():
    plan = classifier(kernels="dsp")
    name, source, header = code_of(plan)
    found = compare(plan, name, source, header.replace(f"ARENA_BYTES {plan.ram.total} ", f"ARENA_BYTES {2**30} "))
    assert not found.is_compared
    assert "more memory than there is" in found.message


def test_it_says_what_to_install(tmp_path, monkeypatch):
    plan = classifier(kernels="helium")
    (tmp_path / board.COMPILER).symlink_to(shutil.which(board.COMPILER))
    monkeypatch.setenv("PATH", str(tmp_path))
    found = compare(plan, *code_of(plan))
    assert not found.is_compared
    assert "NOT compared with an interpreter: there is no qemu-system-arm; the helium kernels need" in found.message
    assert board.INSTALL_HINT in found.message


def test_an_emulator_without_this_board_proves_nothing(monkeypatch):
    plan = classifier(kernels="dsp")
    monkeypatch.setattr(board, "emulator", lambda: [board.EMULATOR, "-M", "no-such-board"])
    found = compare(plan, *code_of(plan))
    assert not found.is_compared
    assert board.NEEDS in found.message
