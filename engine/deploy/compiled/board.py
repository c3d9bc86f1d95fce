"""An emulated Arm board for code that this computer cannot run: GCC's cross-compiler with its newlib, and QEMU."""

import shutil
from pathlib import Path

from engine.deploy.compiled.executable import PROGRAM

COMPILER, EMULATOR = "arm-none-eabi-gcc", "qemu-system-arm"
NEEDS = "Arm's GCC from version 12 with newlib, and QEMU from version 7"
INSTALL_HINT = "apt install gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm"
_HERE = Path(__file__).parent


def missing_programs() -> list[str]:
    return [each for each in (COMPILER, EMULATOR) if not shutil.which(each)]


def core_flags(core: str) -> list[str]:
    return [f"-mcpu={core}", "-mthumb", f"-mfloat-abi={'soft' if core == 'cortex-m0' else 'hard'}"]


def compiler(core: str) -> list[str]:
    """For `Executable.build`."""
    start = ["--specs=rdimon.specs", "-nostartfiles", f"-T{_HERE / 'board.ld'}", f"{_HERE / 'board_start.c'}"]
    return [COMPILER, *core_flags(core), *start]


def emulator() -> list[str]:
    """For `Executable.run`."""
    return [
        *(EMULATOR, "-M", "mps3-an547", "-semihosting-config", "enable=on,target=native"),
        *("-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none", "-kernel", PROGRAM),
    ]
