"""Generated C, as the rest of the engine sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from threading import Event
from typing import ClassVar

from engine.base.errors import InputError
from engine.base.limits import MAX_COMPILED_BYTES, require_at_most
from engine.base.units import align_up
from engine.formats.tflite.network import networks
from engine.formats.tflite.reader import parsed
from engine.ir.graph import Graph
from engine.ir.model import Model
from engine.ir.program import Program
from engine.ir.spaces import MAIN, VARIABLES
from engine.ir.target import Target
from engine.ops.operator import Network
from engine.runtimes.compiled.chain import Chain, NotCompilableError, chain_of
from engine.runtimes.compiled.fast.table import tuned
from engine.runtimes.compiled.kernel_sets import KERNEL_SETS, PORTABLE, KernelSet
from engine.runtimes.compiled.schedule.choice import scheduled
from engine.runtimes.compiled.scratch import scratch_bytes
from engine.runtimes.compiled.simplify.channels.narrowing import Narrowing, narrowing_of
from engine.runtimes.compiled.simplify.simplify import simplified
from engine.runtimes.runtime import Footprint, Placed, Runtime
from engine.runtimes.setup import Setup
from engine.runtimes.tflm.arena import Arena
from engine.runtimes.tflm.runtime import arena_of

TITLE = "compiled code"
_WIDEST_ELEMENT = 8
_NOT_COUNTED = "The stack, which stays below 1 KiB. The code and the weights lie in flash."
_NO_PEER = "TFLite Micro cannot run this model, so there is no figure to compare."
_CHANNELS_KEPT = "Some channels are constant or never read, but stay, since the model needs more RAM without them."
_ONE_ARENA = "compiled code keeps every tensor in its one arena"
_OWN_CHOICE = "compiled code chooses for itself where each tensor lies"
_LESS_SCRATCH = (1280, 768, 384, 128, 0)
_SCRATCH_CUT = "For the budget, the kernels take less scratch, and so are slower, up to 20 times."
_OBJECTIONS = {
    **dict.fromkeys(("pools", "external", "store"), _ONE_ARENA),
    **dict.fromkeys(("pins", "keep", "in_place_ops", "target"), _OWN_CHOICE),
    "state": "compiled code keeps as state only the model's own variables",
}


class CompiledRuntime(Runtime):
    libraries: ClassVar[Mapping[str, str]] = {name: each.title for name, each in KERNEL_SETS.items()}
    makes_schedule = True

    def __init__(self, model: Model, setup: Setup) -> None:
        """What the file holds for an interpreter, such as a plan, means nothing here."""
        super().__init__(replace(model, stored=None, stale_plan="", notes=(), not_counted=(_NOT_COUNTED,)), setup)

    @property
    def kernel_set(self) -> KernelSet:
        return KERNEL_SETS[self.setup.kernels or PORTABLE.name]

    @cached_property
    def networks(self) -> tuple[Network, ...]:
        """As the file has them."""
        return networks(*parsed(self.model.source))

    @cached_property
    def _built_or_failure(self) -> tuple[Chain, Narrowing] | str:
        build = partial(chain_of, input_by_rows=self.setup.input_by_rows)
        try:
            network = simplified(self.networks)
            chain = build(network)
        except NotCompilableError as error:
            return str(error)
        narrowing = Narrowing(network, network) if self.setup.keep_channels else narrowing_of(network, chain.layers)
        return tuned(
            build(narrowing.network) if narrowing.kept else chain, self.kernel_set, self.setup.kernel_scratch
        ), narrowing

    @property
    def chain(self) -> Chain:
        """Only for a model whose footprint has no failure."""
        assert not isinstance(self._built_or_failure, str)
        return self._built_or_failure[0]

    @property
    def narrowing(self) -> Narrowing:
        """The channels that the chain lacks. Likewise."""
        assert not isinstance(self._built_or_failure, str)
        return self._built_or_failure[1]

    @property
    def failure(self) -> str:
        return self._built_or_failure if isinstance(self._built_or_failure, str) else ""

    def program(self, graph: Graph, target: Target, ram: int | None, capacity: int | None) -> Program:
        alignment = target.alignment
        if alignment < _WIDEST_ELEMENT or alignment & (alignment - 1):
            raise InputError(f"must be a power of two from {_WIDEST_ELEMENT} up for compiled code", option="align")
        if self.failure:
            return super().program(graph, target, ram, capacity)
        state = sum(align_up(each.size, alignment) for each in self.chain.variables)
        rooms = [room for room in (capacity, None if ram is None else ram - state) if room is not None]
        return scheduled(self.chain, target, min(rooms, default=None), self.stop or Event())

    def least_peak(self, target: Target) -> int:
        return 0 if self.failure else self.chain.least_peak(target.alignment)

    def leaner_setup(self, excess: int) -> tuple[Setup, str] | None:
        """Narrower tensors rarely cost RAM: they can tip a layer's choice of scratch, or pack worse."""
        taken = self._scratch_taken
        if taken:
            most = next(each for each in _LESS_SCRATCH if each <= max(0, taken - excess))
            return replace(self.setup, kernel_scratch=most), _SCRATCH_CUT
        return (replace(self.setup, keep_channels=True), _CHANNELS_KEPT) if self._is_narrowed else None

    def setups(self) -> list[Setup]:
        less = [each for each in reversed(_LESS_SCRATCH) if each < self._scratch_taken]
        keeping = (False, True) if self._is_narrowed else (self.setup.keep_channels,)
        choices = product((self.setup.kernel_scratch, *less), keeping)
        return [replace(self.setup, kernel_scratch=most, keep_channels=keeps) for most, keeps in choices]

    @property
    def _scratch_taken(self) -> int:
        return 0 if self.failure else max((layer.turn_scratch for layer in self.chain.layers), default=0)

    @property
    def _is_narrowed(self) -> bool:
        return not self.failure and bool(self.narrowing.kept)

    def objection(self, option: str) -> str | None:
        return _OBJECTIONS.get(option)

    def footprint(self, placed: Placed) -> Footprint:
        interpreted = self._interpreted
        # Without a schedule, the plan is of whole tensors, and says nothing about compiled code.
        parts = {"tensors": 0 if self.failure else placed.peaks[MAIN]}
        if not self.failure and (scratch := min(scratch_bytes(placed), parts["tensors"])):
            parts = {"tensors": parts["tensors"] - scratch, "scratch": scratch}
        if not self.failure and (state := placed.peaks.get(VARIABLES)):
            parts["state"] = state
        total = sum(parts.values())
        require_at_most(total, MAX_COMPILED_BYTES, "bytes of RAM for compiled code")
        has_no_peer = bool(self.failure or interpreted.failure)
        return Footprint(
            TITLE,
            parts,
            as_given=total if has_no_peer else interpreted.total,
            kernels=self.kernel_set.name,
            given_runtime="TFLite Micro",
            failure=self.failure,
            notes=(_NO_PEER,) if interpreted.failure else (),
        )

    def shared_footprint(self, models: Sequence[tuple[Runtime, Placed]]) -> Footprint:
        """One model's scratch can lie where another has tensors."""
        shared = super().shared_footprint(models)
        if shared.failure or "scratch" not in shared.parts:
            return shared
        arena = max(placed.peaks[MAIN] for _, placed in models)
        parts = {**shared.parts, "scratch": arena - shared.parts["tensors"]}
        return replace(shared, parts=parts, as_given=sum(parts.values()))

    @cached_property
    def _interpreted(self) -> Arena:
        return arena_of(parsed(self.model.source).file, Setup())
