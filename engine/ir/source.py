"""A file's bytes as they were at one moment. Everything later works from them, so nothing reads the file again."""

import mmap
import os
from dataclasses import dataclass, field
from pathlib import Path

from engine.base.errors import InputError, about
from engine.base.limits import MAX_MODEL_FILE_BYTES, require_at_most

MOST_IN_MEMORY = 2**24
_MOST_PRIVATE_IN_MEMORY = 2**20  # a map then costs no copy, and unlike the heap it is always given back to the system


@dataclass(frozen=True, eq=False)
class Source:
    """`content` is bytes, or for a large file a read-only map of a private copy, so that its weights stay on disk."""

    name: str  # as messages give it
    content: bytes | mmap.mmap = field(repr=False)
    path: Path | None = None  # where it came from, only to find the files that it refers to
    format: str | None = None  # where it is known without a look at the name or the bytes
    is_in_ram: bool = False  # it was declared in C in a way that keeps it out of flash

    def __reduce__(self) -> tuple[type["Source"], tuple[object, ...]]:
        """A map cannot be sent to another process, but its bytes can."""
        return Source, (self.name, self.content[:], self.path, self.format, self.is_in_ram)

    @property
    def bytes_in_ram(self) -> int:
        return len(self.content) if self.is_in_ram else 0


def read_source(
    path: str | os.PathLike[str], name: str | None = None, most: int = MAX_MODEL_FILE_BYTES, *, is_private: bool = False
) -> Source:
    """A file of more than `most` bytes is refused before any of it is read. One that `is_private` needs no copy."""
    name, path = name or os.fspath(path), Path(path)
    with about(name):
        try:
            if path.exists() and not path.is_file():
                raise InputError("this is a folder, not a file" if path.is_dir() else "this is not a regular file")
            size = path.stat().st_size
            require_at_most(size, most, "bytes in the file")
            if size <= (_MOST_PRIVATE_IN_MEMORY if is_private else MOST_IN_MEMORY):
                return Source(name, path.read_bytes(), path)
            return Source(name, _mapped(path) if is_private else _private_copy(path), path)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from error


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _private_copy(path: Path) -> mmap.mmap:
    """A map of the file itself would change when someone writes to the file."""
    import shutil
    import tempfile

    from engine.base.processes import room_for_temporary_files

    with room_for_temporary_files(), path.open("rb") as original, tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(original, copy)
        copy.flush()
        return mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
