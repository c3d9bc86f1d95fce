"""The files that a page may name. It names them by token, so no request ever carries a path."""

import hashlib
import io
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path, PurePath, PureWindowsPath
from typing import IO, TYPE_CHECKING

from engine import InputError
from workbench.dashboard.session.errors import ExpiredError
from workbench.dashboard.session.weights import Weight, total, weight_of

if TYPE_CHECKING:
    from engine import Shrunk

DEFAULT_SAMPLE = "camera_int8.tflite"
# What some samples open with, so that they show at once what they are for.
SAMPLE_QUERIES = {
    DEFAULT_SAMPLE: {"page": "fit", "ram": "64KiB", "sample_ram": "64KiB"},
    "decoder.onnx": {
        "page": "fit",
        "ram": "32MiB",
        "sample_ram": "32MiB",
        "state": "present.*=past_key_values.*",
        "dim.sequence_length": "1",
        "dim.past_sequence_length": "255",
        "dim.total_sequence_length": "past_sequence_length+sequence_length",
    },
}
MAX_UPLOADS = 256
MAX_UPLOADED_BYTES = 8 * 2**30
MAX_SHRUNK_BYTES = 128 * 2**20  # of memory, for how the shrunk models among them came about
UPLOAD_IDLE_SECONDS = 24 * 3600
_STORED_NAME = "upload"
_SAMPLE_SUFFIXES = (".json", ".csv", ".onnx", ".tflite")


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """How a shrunk model came about."""

    shrunk: "Shrunk"
    original: str  # the name of the model that it was made from
    command: str  # that makes it, but for its output
    is_repeatable: bool  # the search ran to its end

    @property
    def name(self) -> str:
        return f"{PurePath(self.original).stem}_shrunk.{self.shrunk.plan.model.format}"


@dataclass(frozen=True)
class File:
    path: Path
    name: str  # as its owner calls it
    shrinkage: Shrinkage | None = None
    is_upload: bool = False  # then nothing ever writes to it
    size: int = 0  # of an upload, on disk
    weight: Weight = field(default_factory=dict)


def samples() -> dict[str, File]:
    """The files that ship with memplan, the whole models first. A sample's token is its name."""
    paths = sorted(Path(str(entry)) for entry in files("memplan_samples").iterdir())
    paths.sort(key=lambda path: path.name not in SAMPLE_QUERIES)
    return {path.name: File(path, path.name) for path in paths if path.suffix in _SAMPLE_SUFFIXES}


class Files:
    """Samples, the files given on the command line, and uploads. The uploads used longest ago make room for new."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lasting = samples()
        self._uploads: dict[str, File] = {}
        self._last_used: dict[str, float] = {}
        self._lock = threading.Lock()

    def offer(self, path: Path) -> str:
        """Make a file of the server's own user available, and give its token."""
        token = secrets.token_hex(8)
        self._lasting[token] = File(path, path.name)
        return token

    def adopt(self, shrinkage: Shrinkage) -> str:
        """The token of a shrunk model, which is kept like an upload."""
        with self._lock:
            known = [token for token, file in self._uploads.items() if file.shrinkage is shrinkage]
        return known[0] if known else self.receive(shrinkage.name, io.BytesIO(shrinkage.shrunk.model_file), shrinkage)

    def receive(self, name: str, stream: IO[bytes], shrinkage: Shrinkage | None = None) -> str:
        """Copy an upload to disk piece by piece, and give its token. The same bytes are kept once."""
        name = PureWindowsPath(name).name[-200:] or "upload"
        # A folder of its own, so that a model's relative paths cannot reach another upload.
        draft = self._folder / secrets.token_hex(8)
        beside = shrinkage.shrunk.new_weights if shrinkage else {}
        try:
            draft.mkdir()
            parts = {_STORED_NAME: stream} | {location: io.BytesIO(part) for location, part in beside.items()}
            digest = _digest(*(_copied(part, draft / location) for location, part in parts.items()))
            size, folder = sum(path.stat().st_size for path in draft.iterdir()), self._folder / digest
            file = File(folder / _STORED_NAME, name, shrinkage, True, size, weight_of(shrinkage))
            # A link to an upload that has expired works again once the same file is opened.
            token = secrets.token_hex(8) if shrinkage else _digest(digest, name)[:16]
            with self._lock:
                if not folder.exists():
                    draft.rename(folder)
                self._uploads[token], self._last_used[token] = file, time.monotonic()
        except OSError as error:
            raise InputError(f"{name}: cannot be stored on the server: {error.strerror}") from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        self.tidy()
        return token

    def find(self, token: str) -> File:
        if token in self._lasting:
            return self._lasting[token]
        with self._lock:
            if token not in self._uploads:
                raise ExpiredError("This upload has expired, or the server was restarted. Open the file again.")
            self._last_used[token] = time.monotonic()
            return self._uploads[token]

    def name_of(self, token: str) -> str:
        """Empty for a file that is gone."""
        file = self._lasting.get(token) or self._uploads.get(token)
        return file.name if file else ""

    @contextmanager
    def called_by_name(self) -> Iterator[None]:
        """Let an error raised inside name an upload as its owner does, and not by its place on the server."""
        try:
            yield
        except InputError as error:
            with self._lock:
                names = {str(file.path): file.name for file in self._uploads.values()}
            error.file = names.get(error.file or "", error.file)
            raise

    def tidy(self) -> None:
        """Delete the uploads that are idle, or too many, or too large together."""
        with self._lock:
            kept: dict[str, File] = {}
            sizes: dict[Path, int] = {}
            for token in sorted(self._uploads, key=self._last_used.__getitem__, reverse=True):
                file, idle = self._uploads[token], time.monotonic() - self._last_used[token]
                is_crowded = (
                    len(kept) >= MAX_UPLOADS or sum({**sizes, file.path: file.size}.values()) > MAX_UPLOADED_BYTES
                )
                held = [each.weight for each in kept.values() if each.shrinkage] if file.shrinkage else []
                is_heavy = bool(held) and total([file.weight, *held]) > MAX_SHRUNK_BYTES
                if not (is_crowded or is_heavy or idle > UPLOAD_IDLE_SECONDS):
                    kept[token], sizes[file.path] = file, file.size
            for path in {file.path for file in self._uploads.values()} - sizes.keys():
                shutil.rmtree(path.parent, ignore_errors=True)
            self._uploads, self._last_used = kept, {token: self._last_used[token] for token in kept}


def _copied(stream: IO[bytes], path: Path) -> str:
    """Gives the digest of what was copied."""
    digest = hashlib.sha256()
    with path.open("wb") as target:
        while piece := stream.read(2**20):
            digest.update(piece)
            target.write(piece)
    return digest.hexdigest()


def _digest(*texts: str) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()
