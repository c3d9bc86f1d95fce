"""Compiled models on an emulated Arm board, with Debian's gcc-arm-none-eabi, its newlib and qemu-system-arm."""

import re
from pathlib import Path
from typing import NamedTuple

from engine.base.processes import temporary_folder
from engine.deploy.compiled.executable import PROGRAM, Executable, Trace
from tests.codegen.running import STRICT, code_of

CORES = {
    "cortex-m0": ["-mcpu=cortex-m0", "-mthumb"],
    "cortex-m4": ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard"],
    "cortex-m55": ["-mcpu=cortex-m55", "-mthumb", "-mfloat-abi=hard"],
}
TOOLS = ("arm-none-eabi-gcc", "qemu-system-arm")
_HERE = Path(__file__).parent
_BUILD = ["--specs=rdimon.specs", "-nostartfiles", f"-T{_HERE}/memory.ld", f"-include{_HERE}/measured.h"]
_EMULATOR = [
    *("qemu-system-arm", "-M", "mps3-an547", "-icount", "shift=0", "-semihosting-config", "enable=on,target=native"),
    *("-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none", "-kernel", PROGRAM),
]


class BoardRun(NamedTuple):
    trace: Trace
    instructions: int  # to within 50
    stack: int  # the most bytes below the caller's frame, and at least 64


def run_on_board(plan, runs, core="cortex-m4", flags=("-O2",), due=(), code=None):
    """With guards around the arena and the state. Touching one, like a fault of the processor, is a `CrashedError`.

    With the interpreter's tensors in `due`, inner tensors are traced, which adds to the instructions and the stack.
    `code` stands in for the generated name, source and header.
    """
    with temporary_folder() as folder:
        executable = Executable(plan, *(code or code_of(plan)), folder, is_traced=bool(due))
        executable.build([TOOLS[0], *CORES[core], *STRICT, *flags, *_BUILD, f"{_HERE}/start.c"])
        traces = executable.run(runs, due, command=_EMULATOR)
        reports = [map(int, each) for each in re.findall(r"measured (\d+) (\d+) (\d+)", executable.log)]
    return [BoardRun(trace, ticks * each, stack) for trace, (ticks, each, stack) in zip(traces, reports, strict=True)]
