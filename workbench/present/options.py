"""The options as users meet them, on the command line and in the dashboard. The engine reads their text."""

import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, Literal, NamedTuple

from engine import Plan
from engine.facade import (
    FIGURES,
    RUNTIMES,
    STRATEGIES,
    TARGETS,
    Setup,
    end_bytes,
    is_priority,
    runtime_options,
    runtimes_of,
    strategy_names,
)


def _has_nodes(plan: Plan) -> bool:
    return plan.program is not None


def _takes_levers(plan: Plan) -> bool:
    return _has_nodes(plan) and not plan.runtime.makes_schedule


def _shape_text(shape: Sequence[int] | str) -> str:
    return shape if isinstance(shape, str) else "x".join(map(str, shape))


class _Strategies(Collection[str]):
    """Finding the installed ones takes time, so it waits until they are asked for."""

    def __contains__(self, name: object) -> bool:
        return name in STRATEGIES or is_priority(str(name)) or name in strategy_names()

    def __iter__(self) -> Iterator[str]:
        return iter(strategy_names())

    def __len__(self) -> int:
        return len(strategy_names())


class Option(NamedTuple):
    flag: str
    metavar: str  # empty for a switch
    label: str
    help: str
    repeats: bool = False
    # Its control in the dashboard's Options menu; None if it has a place of its own, or none.
    control: Literal["switch", "field", "lines"] | None = None
    hint: str = ""  # what its empty field shows
    applies: Callable[[Plan], bool] | None = None  # to the open model; None if to all whose runtime takes it
    choices: Collection[str] | None = None
    write: Callable[[Any], str] = str  # one value, as the engine reads it


# By group, and then by their names in Python.
# fmt: off
GROUPS = {
    "model": {
        "target": Option(
            "--target", f"{{{','.join(TARGETS)}}}", "Target", "the runtime's rules; the default follows the file",
            control="field", hint="as the file", choices=TARGETS),
        "align": Option(
            "--align", "N", "Alignment", "override the target's alignment", control="field", hint="as the target"),
        "dims": Option(
            "--dim", "NAME=N", "Dimension", "fix a symbolic dimension; N may be arithmetic, as in total=past+new",
            repeats=True),
        "shapes": Option(
            "--shape", "INPUT=1x576", "Shape", "give a whole input's shape", repeats=True, write=_shape_text),
        "bounds": Option(
            "--bound", "TENSOR=2x100", "Largest shape", "the largest shape of a tensor whose size depends on the data",
            repeats=True, write=_shape_text),
        "state": Option(
            "--state", "OUT=IN", "State", "this output is the next run's input, in the same bytes; * matches any text",
            repeats=True, control="lines", hint="output=input of the next run", applies=_has_nodes),
        "integer_io": Option(
            "--integer-io", "", "Integer inputs and outputs",
            "drop the QUANTIZE at each input and the DEQUANTIZE at each output; the result says how to scale",
            control="switch", applies=lambda plan: end_bytes(plan.model) is not None),
        "replan": Option(
            "--replan", "", "Replan", "ignore the offsets that a buffer list or graph JSON gives"),
        "store": Option(
            "--store", "FILE", "Variable store", "the variable store shared by several graphs; `plan` updates it",
            applies=_has_nodes),
        "arena_limit": Option(
            "--arena-limit", "SIZE", "Arena limit", "override the target's limit on all arenas together",
            control="field", hint="as the target"),
    },
    "device": {
        "ram": Option(
            "--ram", "SIZE", "Budget", "the budget for all that the runtime needs, such as 256KiB",
            hint="such as 256KiB"),
        "capacity": Option(
            "--capacity", "[SPACE=]SIZE", "Budget for the tensors",
            "the budget for the tensors alone; with SPACE=, for that memory space",
            repeats=True, control="field", hint="space main alone"),
        "space_capacities": Option(
            "--capacity", "SPACE=SIZE", "Budgets for spaces", "the budget for a memory space",
            repeats=True, control="lines", hint="space=size"),
        "kernels": Option(
            "--kernels", "K", "Kernels",
            "the kernel library; TFLite Micro's: reference (default), cmsis-nn, cmsis-nn-mve, esp32, esp32s3 or "
            "esp32p4; compiled code's: portable (default), dsp or helium. With plan and compare, all shows each"),
        "release": Option(
            "--release", "V", "Release", "that library's release; without it, a fit must hold for each that is known",
            control="field", hint="any known"),
        "accept": Option(
            "--accept", "PROVISO", "Accepted provisos",
            "a kernel's proviso that your firmware allows for: ndebug, zero-state or rounding",
            repeats=True, control="field", hint="such as ndebug"),
        "runtime": Option(
            "--runtime", "R", "Runtime", f"one of {', '.join(RUNTIMES)}; the default follows the file",
            applies=lambda plan: len(runtimes_of(plan.model.format)) > 1),
        "session": Option(
            "--session", "NAME", "Session options",
            "ONNX Runtime's settings that differ from its defaults, such as no-memory-pattern",
            repeats=True, control="field", hint="no-memory-pattern"),
        "measure": Option(
            "--measure", "", "Measure", "run the ONNX model in a fresh process, and judge by what that takes",
            control="switch"),
        "operator_bytes": Option(
            "--operator-bytes", "OP=PERSISTENT[+SCRATCH]", "Bytes of custom operators",
            "what an operator that memplan does not know takes from the arena",
            repeats=True, control="lines", hint="Op=persistent+scratch",
            write=lambda sizes: "{}+{}".format(*sizes)),
        "measured_ram": Option(
            "--measured-ram", "SIZE", "Measured on your board", "the arena that this file needed on your own board",
            control="field", hint="the file’s arena"),
        "input_by_rows": Option(
            "--input-by-rows", "", "Input by rows", "the first input arrives one row at a time, and never exists whole",
            control="switch"),
        "kernel_scratch": Option(
            "--kernel-scratch", "SIZE", "Scratch for speed",
            "the most RAM that compiled kernels take in order to be faster", control="field", hint="1792"),
        "keep_channels": Option(
            "--keep-channels", "", "Keep every channel", "compile even the channels that are constant or never read",
            control="switch"),
    },
    "search": {
        "strategy": Option(
            "--strategy", "S", "Strategy", "the default is best", choices=_Strategies()),
        "priority": Option(
            "--priority", "EXPR", "Priority",
            f"a strategy of your own, such as 'size * life': first fit, in falling order of this arithmetic on "
            f"{', '.join(FIGURES)}; compare takes several", repeats=True),
        "time_limit": Option(
            "--time-limit", "S", "Time limit", "search for this many seconds, not for a fixed amount of work",
            control="field", hint="seconds"),
        "effort": Option("--effort", "X", "Effort", "scale that fixed amount of work", control="field", hint="1"),
        "seed": Option("--seed", "N", "Seed", "the same seed gives the same plan", control="field", hint="0"),
    },
    "levers, which the runtime must support": {
        "reorder": Option(
            "--reorder", "", "Reorder nodes", "run the nodes in the legal order with the least peak",
            control="switch", applies=_takes_levers),
        "in_place": Option(
            "--in-place", "", "In-place operators", "allow views, and operators that overwrite their input",
            control="switch", applies=_takes_levers),
        "in_place_ops": Option(
            "--in-place-op", "OP=KIND", "More in-place operators", "KIND is view, elementwise, concat or none",
            repeats=True, control="lines", hint="Op=view, elementwise, concat or none", applies=_has_nodes),
        "pools": Option(
            "--pool", "NAME[=SIZE]", "Pools", "a memory, fastest first",
            repeats=True, control="lines", hint="fastest first:\nsram=256KiB"),
        "keep": Option(
            "--keep", "TENSOR", "Keep", "let a tensor share its bytes with nothing",
            repeats=True, control="lines", hint="tensors that share nothing, one a line"),
        "pins": Option(
            "--pin", "TENSOR=WHERE", "Pins", "pin a tensor to an offset or a pool",
            repeats=True, control="lines", hint="tensor=offset\ntensor=pool"),
        "external": Option(
            "--external", "TENSOR", "External", "leave a tensor, or all `inputs` or `outputs`, with the caller",
            repeats=True, control="lines", hint="inputs, outputs, or names of some: the caller holds them"),
    },
    "shrinking": {
        "extra_work": Option(
            "--extra-work", "N%", "Extra work", "the multiplications that may be added; default: 10%",
            hint="at most 10%", write=lambda fraction: f"{fraction * 100:g}%"),
        "operators": Option(
            "--operators", "A,B", "Operators", "the only operators that may be added, beside those of the model",
            repeats=True, hint="any"),
    },
}
# fmt: on
OPTIONS = {name: option for group in GROUPS.values() for name, option in group.items()}
RUNTIME_OPTIONS = [field.name for field in fields(Setup) if field.name != "runtime"]
SIZES = ("dims", "shapes", "bounds")  # these go to `load`, and the others to `Options`


def applies(name: str, plan: Plan | None) -> bool:
    """Without a plan, whether it applies to every model."""
    condition = OPTIONS[name].applies
    if name in RUNTIME_OPTIONS:
        return plan is not None and name in runtime_options(plan.model.format, plan.options.runtime)
    if plan is None:
        return condition is None
    is_refused = plan.runtime.makes_schedule and plan.runtime.objection(name)
    return not is_refused and (condition is None or condition(plan))


def texts_of(name: str, value: Any) -> list[str]:
    """What a user would type for this value: a text for each time that its flag is given."""
    write = OPTIONS[name].write
    if isinstance(value, Mapping):
        return [key if own is None else f"{key}={write(own)}" for key, own in value.items()]
    return list(map(write, value)) if isinstance(value, tuple) else [write(value)]


def flags_of(values: Mapping[str, Any]) -> str:
    """Options, by name, as the words for a shell."""
    words = []
    for name, value in values.items():
        flag = OPTIONS["priority" if name == "strategy" and is_priority(str(value)) else name].flag
        if not OPTIONS[name].metavar:
            words += [flag] if value else []
            continue
        for text in texts_of(name, value):
            # With "=", a name that starts with a dash is not taken for a flag.
            words.append(f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}")
    return " ".join(words)
