"""The two files of a compiled model."""

from pathlib import Path
from typing import TYPE_CHECKING

from engine.base.errors import InputError
from engine.base.files import write_files
from engine.export.c_files import SOURCE_SUFFIXES, require_replaceable
from engine.export.model_files import require_writable
from engine.ir.model import Model

if TYPE_CHECKING:
    from engine.codegen.compiler import Compiled


class CodeOutput:
    """Where the code will be written. Make it before the long work: it refuses at once what `write` would refuse."""

    def __init__(self, model: Model, path: Path) -> None:
        if path.suffix.lower() not in SOURCE_SUFFIXES:
            raise InputError(f"{path}: the output is C, so its name must end in one of {', '.join(SOURCE_SUFFIXES)}")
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
        require_replaceable(self._header, is_compiled=True)
