import signal
import stat
import threading

import pytest

from engine.base.errors import InputError
from engine.base.files import locked, write_files
from workbench.cli.watch import Terminated, interruptible


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_file_that_is_replaced_keeps_its_mode(tmp_path, mode):
    path = tmp_path / "plan.csv"
    path.write_text("old")
    path.chmod(mode)
    write_files({path: b"new"})
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_a_read_only_file_stays_and_nothing_else_is_written(tmp_path):
    path = tmp_path / "plan.csv"
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(InputError, match=r"plan\.csv: cannot be written: it is read-only"):
        write_files({tmp_path / "other.csv": b"new", path: b"new"})
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_holders_of_a_lock_lose_none_of_each_others_updates(tmp_path):
    path, start = tmp_path / "count", threading.Barrier(4)
    path.write_text("0")

    def count():
        start.wait()
        with locked(path):
            seen = int(path.read_text())
            threading.Event().wait(0.02)
            write_files({path: str(seen + 1).encode()})

    threads = [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert path.read_text() == "4"


def test_kill_while_writing_leaves_no_draft(tmp_path):
    def content():
        yield b"half"
        signal.raise_signal(signal.SIGTERM)
        yield b"rest"

    (tmp_path / "a").write_text("old")
    with pytest.raises(Terminated), interruptible():
        write_files({tmp_path / "a": b"new", tmp_path / "b": content()})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_files_that_belong_together_are_not_parted_by_an_interruption(tmp_path, monkeypatch):
    def replace_and_interrupt(draft, path):
        monkeypatch.undo()
        draft.replace(path)
        raise KeyboardInterrupt

    monkeypatch.setattr("pathlib.Path.replace", replace_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_files({tmp_path / "a": b"new", tmp_path / "b": b"new"})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
