"""Which operators cut tensors into pieces and put them together again, of those that the user's firmware has."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from engine.base.errors import InputError, suggestion
from engine.formats.tflite.schema import OPERATOR_NAMES
from engine.transforms.actions import ActionKind

FILL = "DYNAMIC_UPDATE_SLICE"
NO_OPERATOR = "none"  # as a value of the option `operators`


class Copiers(NamedTuple):
    """The operator for each kind of copy; empty where there is none."""

    slice: str = "SLICE"
    join: str = "CONCATENATION"
    pad: str = "PAD"
    fill: str = FILL  # or ADD: each share is padded to the whole shape with zeros, and adding those is exact

    def of(self, kind: ActionKind) -> str:
        return getattr(self, "pad" if kind == "spread" else kind)

    @property
    def lacking(self) -> str:
        """Sentences on what keeps many cuts from being made."""
        opening, sentences = "None of the operators that may be used can", []
        if not (self.join or self.fill):
            cure = "CONCATENATION or, for integers, both PAD and ADD"
            sentences.append(f"{opening} put pieces together again: that takes {cure}.")
        elif not self.join:
            sentences.append("Without CONCATENATION, outputs exist whole from the start, and halos are computed twice.")
        if not self.slice:
            sentences.append(f"{opening} take a piece out of a tensor: that takes SLICE or STRIDED_SLICE.")
        return " ".join(sentences)


def copiers_among(named: Collection[str], own: Collection[str], *, fills: Sequence[str]) -> Copiers:
    """`named` are those that may be added; without any, all may. The firmware has the model's `own` in any case.

    `fills` are the operators that could fill the model's tensors. Adding saves nothing where pieces can be joined.
    """
    known, allowed = set(OPERATOR_NAMES.values()), set(own)
    for name in named:
        if name.upper() not in known and name not in (*own, NO_OPERATOR):
            cause = f"{name!r} is no operator of TensorFlow Lite{suggestion(name.upper(), known)}"
            raise InputError(cause, option="operators")
        allowed.add(name.upper())

    def first(*ops: str) -> str:
        return next((op for op in ops if op in allowed or not named), "")

    join, pad = first("CONCATENATION"), first("PAD")
    fill = first(*(op for op in fills if op == FILL or not join))
    return Copiers(first("SLICE", "STRIDED_SLICE"), join, pad, fill if pad else "")
