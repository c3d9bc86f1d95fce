"""What the source and the header of a compiled model are both written from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from engine.base.c_text import c_comment, c_symbol
from engine.base.errors import InputError
from engine.codegen.costs.flash import Flash, affordable_calls, flash_of
from engine.codegen.costs.instructions import instructions_of, terms_by_layer
from engine.deploy.compiled.executable import runtime_of
from engine.ir.program import Program
from engine.ir.spaces import MAIN, VARIABLES
from engine.planning.result import Plan
from engine.runtimes.compiled.chain import FIRST_STEP, Chain
from engine.runtimes.compiled.layer import Call, Layer
from engine.runtimes.compiled.runtime import CompiledRuntime

_NOT_INCLUDABLE = re.compile(r"""["'\\/\x00-\x1f\x7f\ud800-\udfff]|\?\?""")
_STANDARD_HEADERS = ("math", "stddef", "stdint", "string")


def require_usable(name: str) -> None:
    """The source includes its header by this name."""
    if not name or _NOT_INCLUDABLE.search(name):
        raise InputError(f"{name!r} cannot name a C header: leave out quotes, slashes, '??' and control characters")
    if name.lower() in _STANDARD_HEADERS:
        raise InputError(f"{name}.h would hide the standard header of that name; choose another")


def usable_name(stem: str) -> str:
    """For the code of a model whose file has this stem."""
    name = c_symbol(stem).lower()
    return f"{name}_model" if name in _STANDARD_HEADERS else name


@dataclass(frozen=True, eq=False)
class Subject:
    plan: Plan  # for the runtime `compiled`, and without a failure
    name: str  # of the files, without a suffix

    @cached_property
    def runtime(self) -> CompiledRuntime:
        return runtime_of(self.plan)

    @property
    def chain(self) -> Chain:
        return self.runtime.chain

    @cached_property
    def program(self) -> Program:
        assert self.plan.program
        return self.plan.program

    @property
    def title(self) -> str:
        """Without its folder, so that the same model gives the same code anywhere."""
        model = self.plan.model
        return c_comment(model.path.name if model.path and model.name == str(model.path) else model.name)

    @property
    def header_name(self) -> str:
        return f"{self.name}.h"

    @cached_property
    def macro(self) -> str:
        """How the names of macros start. Those of functions start the same, in lower case."""
        symbol = c_symbol(self.name)
        return f"MODEL_{symbol}" if symbol[0].isdigit() else symbol

    @property
    def arena_bytes(self) -> int:
        return self.plan.spaces[MAIN].peak

    @property
    def state_bytes(self) -> int:
        return self.plan.spaces[VARIABLES].peak if VARIABLES in self.plan.spaces else 0

    @property
    def is_by_rows(self) -> bool:
        return self.runtime.setup.input_by_rows

    @cached_property
    def signatures(self) -> dict[str, str]:
        prefix, reader = self.macro.lower(), "void (*read_row)(void *context, int row, void *bytes), void *context"
        run = f"run_rows(void *arena, void *state, {reader})" if self.is_by_rows else "run(void *arena, void *state)"
        return {
            "reset": f"void {prefix}_reset(void *state)",
            "input": f"void *{prefix}_input(void *arena, int index)",
            "run": f"void {prefix}_{run}",
            "output": f"const void *{prefix}_output(const void *arena, int index)",
        }

    def layer_at(self, step: int) -> Layer:
        return self.chain.layers[step - FIRST_STEP]

    @cached_property
    def calls(self) -> Sequence[tuple[Call, ...]]:
        """By layer."""
        return affordable_calls(self.program, self.chain, self.runtime.kernel_set.core, self._file_bytes)

    def calls_at(self, step: int) -> tuple[Call, ...]:
        return self.calls[step - FIRST_STEP]

    @property
    def flash(self) -> Flash:
        return flash_of(self.program, self.chain, self.calls, self.runtime.kernel_set.core, self._file_bytes)

    @property
    def instructions(self) -> list[int]:
        """An estimate for each layer in one run."""
        terms = terms_by_layer(self.program, self.chain.layers, self.calls)
        return [instructions_of(each, self.runtime.kernel_set.core) for each in terms]

    @property
    def _file_bytes(self) -> int:
        return len(self.plan.model.source.content)

    def offset(self, tensor: str) -> int:
        return self.plan.placed.addresses[tensor].offset

    def room(self, tensor: str, row_bytes: int) -> int:
        """How many of its rows lie in memory at once."""
        return self.program.values[tensor].size // row_bytes
