"""Generated C, as the rest of the engine sees it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from threading import Event
from typing import ClassVar

from engine.base.errors import InputError
from engine.base.units import align_up
from engine.formats.tflite.network import networks
from engine.formats.tflite.reader import parsed
from engine.ir.graph import Graph
from engine.ir.program import Program
from engine.ir.spaces import MAIN, VARIABLES
from engine.ir.target import Target
from engine.ops.operator import Network
from engine.runtimes.compiled.chain import Chain, NotCompilableError, chain_of
from engine.runtimes.compiled.schedule.choice import scheduled
from engine.runtimes.compiled.simplify.simplify import simplified
from engine.runtimes.runtime import Footprint, Placed, Runtime

TITLE = "Compiled code"
_WIDEST_ELEMENT = 8


class CompiledRuntime(Runtime):
    libraries: ClassVar[Mapping[str, str]] = {"portable": "Portable C"}
    makes_schedule = True

    @cached_property
    def networks(self) -> tuple[Network, ...]:
        """As the file has them."""
        return networks(*parsed(self.model.source))

    @cached_property
    def _chain_or_failure(self) -> Chain | str:
        try:
            return chain_of(simplified(self.networks), input_by_rows=self.setup.input_by_rows)
        except NotCompilableError as error:
            return str(error)

    @property
    def chain(self) -> Chain:
        """Only for a model whose footprint has no failure."""
        assert isinstance(self._chain_or_failure, Chain)
        return self._chain_or_failure

    @property
    def failure(self) -> str:
        return self._chain_or_failure if isinstance(self._chain_or_failure, str) else ""

    def program(self, graph: Graph, target: Target, ram: int | None, capacity: int | None) -> Program:
        alignment = target.alignment
        if alignment < _WIDEST_ELEMENT or alignment & (alignment - 1):
            raise InputError(f"must be a power of two from {_WIDEST_ELEMENT} up for compiled code", option="align")
        if self.failure:
            return super().program(graph, target, ram, capacity)
        state = sum(align_up(each.size, alignment) for each in self.chain.variables)
        rooms = [room for room in (capacity, None if ram is None else ram - state) if room is not None]
        return scheduled(self.chain, target, min(rooms, default=None), self.stop or Event())

    def footprint(self, placed: Placed) -> Footprint:
        parts = {"tensors": placed.peaks[MAIN]}
        if state := placed.peaks.get(VARIABLES):
            parts["state"] = state
        footprint = Footprint(TITLE, parts, sum(parts.values()), self.setup.kernels or next(iter(self.libraries)))
        return replace(footprint, failure=self.failure)
