"""What taking a plan to a runtime gives."""

from collections import namedtuple
from typing import NamedTuple

from engine.base.errors import Remedy, VerdictError
from engine.planning.result import Plan
from engine.runtimes.runtime import Footprint

FORCE = Remedy("force", "writes it all the same")


class RunResult(NamedTuple):
    """What running a model at its planned addresses showed."""

    passed: bool
    message: str


class Embedded(namedtuple("Embedded", ("content", "notes"))):
    """A model file with a plan written into it. It unpacks as its `content` and `notes`."""

    content: bytes
    notes: tuple[str, ...]
    ram: Footprint | None  # of the file, where it keeps a plan of its own; else the plan's `ram` holds
    plan: Plan  # the one that the file holds, with the notes; `embed` sets it

    def __new__(cls, content: bytes, notes: tuple[str, ...] = (), ram: Footprint | None = None) -> "Embedded":
        embedded = super().__new__(cls, content, notes)
        embedded.ram = ram
        return embedded


class NotWrittenError(VerdictError):
    """The model cannot run, or misses a budget, so no file is made of it. `plan.judgement` says why."""

    def __init__(self, plan: Plan, *, may_force: bool = True) -> None:
        judgement = plan.judgement
        message = f"nothing is written. {judgement.headline}. {judgement.reason.removesuffix('.')}"
        super().__init__(message, remedy=FORCE if may_force and judgement.is_too_large else None)
        self.plan = plan
