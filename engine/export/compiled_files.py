"""The two files of a compiled model."""

from pathlib import Path
from typing import TYPE_CHECKING

from engine.base.errors import InputError
from engine.base.files import write_files
from engine.export.c_files import require_replaceable
from engine.export.model_files import require_writable
from engine.ir.model import Model

if TYPE_CHECKING:
    from engine.codegen.compiler import Compiled

_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")


class CodeOutput:
    """Where the code will be written. Make it before the long work: it refuses at once what `write` would refuse."""

    def __init__(self, model: Model, path: Path) -> None:
        if path.suffix.lower() not in _SUFFIXES:
            raise InputError(f"{path}: the output is C, so its name must end in one of {', '.join(_SUFFIXES)}")
        self.name = path.stem
        self._source, self._header = path, path.with_suffix(".h")
        self._inputs = [model.path] if model.path else []
        self._require_safe()

    def write(self, code: "Compiled") -> list[Path]:
        """Both files or neither."""
        self._require_safe()  # the work may have taken long
        write_files({self._source: code.source.encode(), self._header: code.header.encode()})
        return [self._source, self._header]

    def _require_safe(self) -> None:
        require_writable([self._source, self._header], self._inputs)
        require_replaceable(self._header)
        for other in (self._source.with_suffix(suffix) for suffix in (*_SUFFIXES, ".ino")):
            if self._header.exists() and other.exists() and other.suffix != self._source.suffix.lower():
                raise InputError(f"{self._header}: this header belongs to {other}; choose another name")
