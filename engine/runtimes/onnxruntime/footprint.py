"""The footprint of a model in ONNX Runtime, computed or measured, with what a reader should know about it."""

import os
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from engine.base.errors import InputError, about
from engine.base.processes import UnfinishedError
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.reader import graph_of, objects_left_out
from engine.ir.model import Model
from engine.ir.source import Source
from engine.runtimes.onnxruntime.kernels import KERNELS
from engine.runtimes.onnxruntime.measuring import Measured, measure
from engine.runtimes.onnxruntime.memory import BYTES_PER_THREAD, estimate
from engine.runtimes.onnxruntime.settings import THREADS, Settings
from engine.runtimes.runtime import Footprint, NodeCost

NAME, VERSION = "ONNX Runtime", "1.32"

_MEANING = (
    "The figure is the most by which a fresh process grows, from opening the file through repeated runs at these "
    "sizes. ONNX Runtime chooses its own order and addresses, so it needs the same with any plan."
)
_PATTERN = (
    "The memory pattern is a block that the runtime adds at the second run, beside what the first run took. "
    "The session option enable_mem_pattern=False avoids it."
)
_BOUND = "The state counts as buffers of your own, which you bind to its inputs and outputs (I/O binding)."
_NO_ARENA = "Without the arena, the C library decides how much freed memory stays resident, and no rule says how much."
_OWN_ARENAS = "Each session keeps an arena of its own, so the figures add up even if the models take turns."
_IN_A_RUN = ("activations", "memory pattern", "scratch")
_PAID_ONCE = ("start-up",)
_VARIATION_SHARE, _VARIATION_BYTES = 0.03, 2**19  # of a measured peak, from one process to the next
_MOST_FOR_GAPS = 0.1  # of a measured peak
_ROUNDS, _FEW_GAPS, _QUICK_SECONDS = 3, 2**22, 0.5

_computed: WeakKeyDictionary[Inference, dict[object, Footprint]] = WeakKeyDictionary()
_measured: WeakKeyDictionary[Source, dict[object, Measured]] = WeakKeyDictionary()


def computed(model: Model, inference: Inference, settings: Settings, state: Mapping[str, str]) -> Footprint:
    """It needs no plan, as the runtime follows none."""
    known, key = _computed.setdefault(inference, {}), (settings, tuple(state.items()))
    if key not in known:
        with about(model.name):
            known[key] = _compute(inference, settings, state, len(model.source.content))
    return known[key]


def _compute(inference: Inference, settings: Settings, state: Mapping[str, str], file_size: int) -> Footprint:
    parts, certain, kernels = estimate(graph_of(inference), inference, settings, state, file_size)
    ops = {op.name: op.type for op in inference.network.main.walk()}
    running = {ops[kernel.node.name] for kernel in kernels if kernel.node.name in ops}
    unknown = list(objects_left_out(inference))
    if lacking := sorted(running - KERNELS.keys()):
        unknown.append(f"memplan has no rule for the memory that these kernels take: {', '.join(lacking)}.")
    if not settings.arena:
        unknown.append(_NO_ARENA)
    return Footprint(
        NAME,
        parts,
        sum(parts.values()),
        version=f"{NAME} {VERSION} on Linux and x86-64, with up to {settings.threads or THREADS} threads",
        unknown=tuple(unknown),
        has_unknown_part=bool(unknown),
        errs_high=True,
        certain=certain,
        notes=(_MEANING, *([_PATTERN] if "memory pattern" in parts else []), *([_BOUND] if state else [])),
        costs=tuple(
            NodeCost(node.name, node.op, scratch.total, 0) for node, _, scratch in kernels if scratch.is_notable
        ),
    )


def measured(
    model: Model, inference: Inference, settings: Settings, state: Mapping[str, str], stop: threading.Event | None
) -> Footprint:
    """The worst of several processes: some hold the results of a run until the next are there, and some drop them.

    The gaps that loading leaves differ from one process to the next, so a quick model with many gets more processes.
    """
    known, key = _measured.setdefault(model.source, {}), (repr(model.sizes), settings, tuple(state.items()))
    footprint = computed(model, inference, settings, state)
    if key not in known:
        found: list[Measured] = []
        try:
            for holds in (True, False) * (_ROUNDS if footprint.parts.get("loading", 0) > _FEW_GAPS else 1):
                if len(found) < 2 or found[0].seconds < _QUICK_SECONDS:
                    found.append(measure(model.source, model.sizes, settings, None, state, stop, holds_results=holds))
        except UnfinishedError as error:
            with about(model.name):
                raise InputError(f"could not run the model: {error}", option="measure") from error
        known[key] = max(found)
    return as_measured(footprint, known[key], settings.threads, depends_on_data(inference))


def depends_on_data(inference: Inference) -> bool:
    return inference.has_ranges or any(len(bodies) > 1 for bodies in inference.running.values())


def as_measured(footprint: Footprint, found: Measured, threads: int | None = None, may_grow: bool = False) -> Footprint:
    """`footprint` is the computed one. With `may_grow`, other inputs can lead to larger tensors than were measured."""
    threads, in_runs = threads or os.cpu_count() or 1, max(0, found.peak - found.loaded)
    parts = {
        "after loading": found.peak - in_runs,
        "start-up" if found.peak <= found.loading else "runs": in_runs,
        "other inputs": max(0, sum(footprint.parts.get(name, 0) for name in _IN_A_RUN) - in_runs) if may_grow else 0,
        "margin": _variation(footprint, found),
    }
    notes = [
        f"Measured in a fresh process on this computer, from opening the file through repeated runs: {found.peak:,} "
        f"bytes. The margin is for the variation between processes. With more than its {threads} threads, add about "
        f"{BYTES_PER_THREAD // 2**10} KiB for each."
    ]
    if parts["other inputs"]:
        notes.append("Other inputs may take another branch or give larger tensors, so a run counts as computed.")
    if "mapped tables" in footprint.parts:
        notes.append(
            "Tables in the file beside the model count as far as these runs read them. Other rows make more of them "
            "resident, but the system drops such pages again before it ends a process."
        )
    return replace(
        footprint,
        parts={name: size for name, size in parts.items() if size},
        as_given=sum(parts.values()),
        version=f"{NAME} as installed here",
        unknown=(),
        has_unknown_part=False,
        errs_high=False,
        certain=0,
        is_measured=True,
        notes=tuple(notes),
    )


def _variation(footprint: Footprint, found: Measured) -> int:
    """What another process may take beyond this one."""
    unused = sum(footprint.parts.get(name, 0) for name in ("session", "weights", "loading")) - found.loaded
    gaps = min(footprint.parts.get("loading", 0) // 3, unused, int(_MOST_FOR_GAPS * found.peak))
    return int(_VARIATION_SHARE * found.peak) + _VARIATION_BYTES + max(0, gaps)


def together(footprints: Sequence[Footprint]) -> Footprint:
    """Several sessions in one process, which load one after the other."""
    parts: Counter[str] = Counter()
    for footprint in footprints:
        for name, size in footprint.parts.items():
            parts[name] = max(parts[name], size) if name in _PAID_ONCE else parts[name] + size
    return replace(
        footprints[0],
        parts=dict(parts),
        as_given=parts.total(),
        unknown=tuple(dict.fromkeys(sentence for footprint in footprints for sentence in footprint.unknown)),
        has_unknown_part=any(footprint.has_unknown_part for footprint in footprints),
        certain=max(footprint.certain for footprint in footprints),
        notes=(*dict.fromkeys(note for footprint in footprints for note in footprint.notes), _OWN_ARENAS),
        costs=(),
    )
