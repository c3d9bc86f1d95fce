"""Writing files whole or not at all."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from engine.base.errors import InputError

_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def require_writable(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """Call it before the work starts, so that a slip costs neither an input nor a long search."""
    inputs, seen = list(inputs), set[Path]()
    for path in filter(None, outputs):
        try:
            if any(is_same_file(path, source) for source in inputs):
                raise InputError(f"{path}: this is the input file, and is never overwritten")
            if cause := _obstacle(path):
                raise InputError(f"{path}: cannot be written: {cause}")
        except (OSError, RuntimeError) as error:
            raise InputError(f"{path}: cannot be written: {error}") from error
        if path.resolve() in seen:
            raise InputError(f"{path}: two outputs would go to this one file")
        seen.add(path.resolve())


def _obstacle(path: Path) -> str:
    if path.is_dir():
        return "it is a folder"
    if not path.resolve().parent.is_dir():
        return "no such folder"
    # Replacing a file needs no right to write to it, and the superuser has every right.
    is_read_only = path.exists() and not (path.stat().st_mode & _WRITABLE and os.access(path, os.W_OK))
    return "it is read-only" if is_read_only else ""


def write_files(contents: Mapping[Path, bytes | Iterable[bytes]]) -> None:
    """Every file is written beside its destination first, so that a failure leaves all destinations as they were.

    They then take their places in the order given, each with the mode of the file that it replaces.
    """
    require_writable(contents)
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            with _writing(path):
                if not is_stream(path):
                    drafts[path] = path.resolve().with_name(f".memplan-{os.urandom(8).hex()}")
                    if path.exists():
                        drafts[path].touch(mode=0o600)
                    _write(drafts[path], content)
                    if path.exists():
                        drafts[path].chmod(stat.S_IMODE(path.stat().st_mode))
        for path, content in contents.items():
            if path not in drafts:
                with _writing(path):
                    _write(path, content)
        try:
            _put_in_place(drafts)
        except KeyboardInterrupt:  # an array and its header, or a model and its weights, are only right together
            _put_in_place(drafts)
            raise
    finally:
        for draft in drafts.values():
            if os.path.lexists(draft):
                draft.unlink()


def is_stream(path: Path) -> bool:
    """A pipe or a device, which is written to and never replaced."""
    return path.exists() and not path.is_file()


def is_regular_file(path: Path) -> bool:
    """False too for a name from a user's file that is no usable path."""
    return os.path.isfile(path)  # noqa: PTH113 (pathlib raises for some such names)


def is_same_file(first: Path, second: Path) -> bool:
    """Through links of either kind too. A path that leads nowhere is no file."""
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False


def _write(path: Path, content: bytes | Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)


def _put_in_place(drafts: Mapping[Path, Path]) -> None:
    for path, draft in drafts.items():
        with _writing(path):
            if draft.exists():
                draft.replace(path.resolve())


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


@contextmanager
def locked(path: Path | None) -> Iterator[None]:
    """Wait until no other process holds this file, and hold it. The lock is the file `.NAME.lock` beside it."""
    with ExitStack() as held:
        if path is not None:
            from filelock import FileLock

            try:
                held.enter_context(FileLock(path.resolve().with_name(f".{path.resolve().name}.lock")))
            except OSError as error:
                raise InputError(f"{path}: cannot be locked: {error.strerror}") from error
        yield
