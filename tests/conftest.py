import os
from pathlib import Path

import pytest

from tests.board import VARIABLE, Board, Interpreter

SHARED = Path(__file__).resolve().parents[2] / "shared"
NO_BOARD = f"{VARIABLE} does not name the live board"


def _fail_a_skip_in_ci(report):
    """A test that skips shows nothing. Only the live board may be absent, since its answers are recorded."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if NO_BOARD not in reason:
            report.outcome, report.longrepr = "failed", f"In CI a skip is a failure. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


@pytest.fixture(scope="session")
def shared():
    """Finds a folder of public inputs. They lie beside the checkout, and tests that need an absent one skip."""

    def find(name):
        if not (SHARED / name).is_dir():
            pytest.skip(f"the shared folder {name!r} is absent")
        return SHARED / name

    return find


@pytest.fixture(scope="session")
def public_data(shared):
    return shared("data")


@pytest.fixture(scope="session")
def cases(shared):
    return shared("cases")


@pytest.fixture(scope="session")
def board():
    if not os.environ.get(VARIABLE):
        pytest.skip(NO_BOARD)
    return Board(SHARED)


@pytest.fixture(scope="session")
def tflite_micro():
    """The live board, or else the package of this name. Only one that `is_board` can tell if an arena is too small."""
    if os.environ.get(VARIABLE):
        return Board(SHARED)
    pytest.importorskip("tflite_micro")
    return Interpreter()
