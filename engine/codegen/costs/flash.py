"""The flash that compiled code takes, and the faster forms that it has room for."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.codegen.costs.entries import BYTES, OWN_BYTES, SCHEDULE, cost, entry_name, is_inlined
from engine.codegen.costs.instructions import instructions_of, terms_of_calls
from engine.ir.program import Program
from engine.runtimes.compiled.chain import Chain
from engine.runtimes.compiled.layer import Call, Layer, Read, Routine

ALLOWANCE = 64 * 1024  # beyond the model's file, which an interpreter would take
_FOR_LIBRARY = 4 * 1024  # memcpy, and a few functions for floats
_CAUTION = 1.2  # compilers differ, and the table of costs is of means
_INTERFACE, _IN_REGION = 64, 16  # bytes of code for the four public functions, and for a layer's case in its region


class Flash(NamedTuple):
    """In bytes, without the functions of the C library."""

    constants: int  # exactly, as the source has them
    code: int  # an estimate
    limit: int  # the model's file plus the allowance

    @property
    def total(self) -> int:
        return self.constants + self.code

    def summary(self) -> dict[str, int]:
        return {"total": self.total, **self._asdict()}


class _Piece(NamedTuple):
    """Equal pieces are written once."""

    key: Hashable
    size: int
    is_code: bool
    is_estimated: bool = False  # the size of a routine is an upper bound

    @property
    def cautious_size(self) -> float:
        return self.size * _CAUTION if self.is_estimated else self.size


def flash_of(program: Program, chain: Chain, calls: Sequence[Sequence[Call]], core: str, file_bytes: int) -> Flash:
    pieces = {*_fixed_pieces(program, chain, core)}
    for layer, own in zip(chain.layers, calls, strict=True):
        pieces.update(_pieces(layer, own, core))
    code = sum(each.size for each in pieces if each.is_code)
    return Flash(sum(each.size for each in pieces) - code, code, file_bytes + ALLOWANCE)


class _Form(NamedTuple):
    """One way to write a layer."""

    layer: Layer
    calls: tuple[Call, ...]
    pieces: set[_Piece]


def affordable_calls(program: Program, chain: Chain, core: str, file_bytes: int) -> list[tuple[Call, ...]]:
    """For each layer. Until the flash is within its limit, fast forms are shortened, and after that given up.

    Widened weights, or thousands of layers, can pass the limit in their smallest forms. The allowance then counts from
    there, since slower code would not bring it within the limit either.
    """

    def form(layer: Layer, calls: Sequence[Call]) -> _Form:
        return _Form(layer, tuple(calls), set(_pieces(layer, calls, core)))

    fixed, limit = set(_fixed_pieces(program, chain, core)), file_bytes + ALLOWANCE - _FOR_LIBRARY
    forms = [form(layer, layer.fast.calls if layer.fast else layer.calls) for layer in chain.layers]
    if _cautious_sum(fixed.union(*(each.pieces for each in forms))) > limit:
        makers = (layer.fast.make_short_calls if layer.fast else None for layer in chain.layers)
        short = [form(own.layer, make()) if make else own for own, make in zip(forms, makers, strict=True)]
        general = [form(layer, layer.calls) for layer in chain.layers]
        smallest = (min(a.pieces, b.pieces, key=_cautious_sum) for a, b in zip(short, general, strict=True))
        least = fixed.union(*smallest)
        if sum(each.size for each in least) > file_bytes + ALLOWANCE:
            limit += round(_cautious_sum(least)) - file_bytes
        for smaller in (short, general):
            forms = _within(limit, fixed, forms, smaller, core)
    return [each.calls for each in forms]


def _within(limit: int, fixed: set[_Piece], quick: list[_Form], smaller: list[_Form], core: str) -> list[_Form]:
    """Layers take their smaller form, first those that lose least for each byte."""
    users = Counter(piece for pieces in (fixed, *(each.pieces for each in quick)) for piece in pieces)
    other_users = Counter(piece for each in smaller for piece in each.pieces)
    saved = [_share(a.pieces, users) - _share(b.pieces, other_users) for a, b in zip(quick, smaller, strict=True)]
    total, forms = _cautious_sum(set(users)), list(quick)

    def loss_per_byte(at: int) -> float:
        slow, fast = (
            instructions_of(terms_of_calls(each.layer, each.calls), core) for each in (smaller[at], quick[at])
        )
        return (slow - fast) / saved[at]

    def take(at: int, new: _Form) -> float:
        """Gives the bytes that this adds."""
        old, forms[at] = forms[at], new
        users.subtract(old.pieces)
        freed, added = (_cautious_sum({each for each in own.pieces if not users[each]}) for own in (old, new))
        users.update(new.pieces)
        return added - freed

    order = sorted(
        (at for at, each in enumerate(quick) if saved[at] > 0 and each.pieces != smaller[at].pieces), key=loss_per_byte
    )
    for at in order:
        if total > limit:
            total += take(at, smaller[at])
    for at in reversed(order):  # the last may have made room for smaller ones
        total += take(at, quick[at])
        if total > limit:
            total += take(at, smaller[at])
    return forms


def _cautious_sum(pieces: set[_Piece]) -> float:
    return sum(each.cautious_size for each in pieces)


def _share(pieces: set[_Piece], users: Counter[_Piece]) -> float:
    return sum(each.cautious_size / users[each] for each in pieces)


def _fixed_pieces(program: Program, chain: Chain, core: str) -> Iterator[_Piece]:
    shared = [region for region in program.regions if len(region.work) > 1]
    around = len(chain.layers) * cost(core, SCHEDULE, BYTES) + _IN_REGION * sum(len(each.work) for each in shared)
    yield _compiled(SCHEDULE, _INTERFACE + around)
    first_values = (bytes(each.data or b"") for each in chain.variables)
    for content in (*(each.order for each in shared), *(each for each in first_values if len(set(each)) > 1)):
        yield _array(np.frombuffer(content, np.uint8))


def _pieces(layer: Layer, calls: Sequence[Call], core: str) -> Iterator[_Piece]:
    for at, call in enumerate(calls):
        yield _compiled((layer, at), cost(core, entry_name(call), BYTES))
        if not is_inlined(call.kernel):
            yield _compiled(call.kernel, cost(core, call.kernel, OWN_BYTES))
        for argument in call.arguments:
            if isinstance(argument, Routine):
                yield _Piece(argument.lines, argument.size, is_code=True)
            elif isinstance(argument, str):
                yield _compiled(argument, cost(core, argument, OWN_BYTES))
            elif isinstance(argument, np.ndarray):
                yield _array(argument)
            elif isinstance(argument, Read) and argument.tensor.is_constant and argument.tensor.values is not None:
                yield _array(argument.tensor.values)


def _compiled(key: Hashable, size: float) -> _Piece:
    return _Piece(key, round(size), is_code=True, is_estimated=True)


def _array(values: NDArray[Any]) -> _Piece:
    return _Piece((values.dtype.name, values.tobytes()), values.nbytes, is_code=False)
