"""The inputs and outputs of a model whose conversions at the ends were dropped, and how firmware scales them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from engine.ir.sizes import raw_size


class End(NamedTuple):
    """An input or an output. Its integer q stands for `scale * (q - zero_point)`."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    scale: float | None  # None unless it is quantised, with one scale
    zero_point: int | None
    was: str  # its type in the file as given
    reason: str = ""  # a clause on why it is still a float

    @property
    def is_changed(self) -> bool:
        return self.dtype != self.was

    @property
    def size(self) -> int:
        return raw_size(self.shape, self.dtype)

    @property
    def size_before(self) -> int:
        return raw_size(self.shape, self.was)

    def summary(self) -> dict[str, Any]:
        return self._asdict() | {"shape": list(self.shape)}


class Ends(NamedTuple):
    """In the model's order."""

    inputs: tuple[End, ...]
    outputs: tuple[End, ...]

    @property
    def changed(self) -> list[End]:
        return [each for each in (*self.inputs, *self.outputs) if each.is_changed]

    def summary(self) -> dict[str, Any]:
        return {side: [each.summary() for each in ends] for side, ends in self._asdict().items()}

    def instructions(self) -> Iterator[tuple[str, str]]:
        """For each, a label such as "input 0", and what firmware does with it."""
        for index, end in enumerate(self.inputs):
            yield f"input {index}", _described(end, _to_write(end))
        for index, end in enumerate(self.outputs):
            yield f"output {index}", _described(end, _to_read(end))


def _described(end: End, formula: str) -> str:
    if end.is_changed:
        return f"{end.dtype}, no longer {end.was}: {formula}"
    if end.reason:
        return f"stays {end.dtype}, as {end.reason}"
    return f"{end.dtype} already" if end.scale is None else f"{end.dtype} already: {formula}"


def _to_write(end: End) -> str:
    if (end.was, end.dtype) == ("uint8", "int8"):
        return "write q = u - 128 for each old value u"
    return f"write q = round(x / {end.scale or 0:.9g}) {_term(end.zero_point or 0)}, clamped to {end.dtype}"


def _to_read(end: End) -> str:
    return f"read x = {end.scale or 0:.9g} * (q {_term(-(end.zero_point or 0))})"


def _term(number: int) -> str:
    return f"- {-number}" if number < 0 else f"+ {number}"
