"""The compilers, cores and languages that generated code must build with."""

import shutil
import subprocess
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
LANGUAGES = {"C99": ["-x", "c", "-std=c99"], "C++": ["-x", "c++", "-std=c++11"]}
LEVELS = ("-O0", "-O2", "-Os")
_ARM, _RISC_V = ["-mcpu=cortex-m0", "-mthumb"], ["-march=rv32imac", "-mabi=ilp32"]
_GCC = {
    "host": ["gcc"],
    "Cortex-M0": ["arm-none-eabi-gcc", *_ARM],
    "RISC-V": ["riscv64-unknown-elf-gcc", "--specs=picolibc.specs", *_RISC_V],
}
_CLANG = {
    "host": ["clang"],
    "Cortex-M0": ["clang", "--target=arm-none-eabi", *_ARM],
    "RISC-V": ["clang", "--target=riscv32-unknown-elf", *_RISC_V],
}
_PORTABLE_CORES = tuple(_GCC)
# By set of kernels, the cores that it is for, each with a way to pass floats.
FAST_CORES = {
    "dsp": (
        "Cortex-M4 soft",
        "Cortex-M4 hard",
        "Cortex-M7 soft",
        "Cortex-M7 hard",
        "Cortex-M33 soft",
        "Cortex-M33 hard",
    ),
    "helium": ("Cortex-M55 hard", "Cortex-M55 softfp", "Cortex-M55+nofp hard", "Cortex-M85 hard"),
}
for _core in (*FAST_CORES["dsp"], *FAST_CORES["helium"], "Cortex-M3 soft", "Cortex-M55 soft", "Cortex-M33+nodsp soft"):
    _flags = "-mthumb -mcpu={} -mfloat-abi={}".format(*_core.lower().split()).split()
    _GCC[_core], _CLANG[_core] = ["arm-none-eabi-gcc", *_flags], ["clang", "--target=arm-none-eabi", *_flags]


class Build(NamedTuple):
    compiler: str
    core: str
    language: str
    level: str

    def __str__(self):
        return " ".join(self)

    @property
    def missing(self):
        """The programs that it needs and does not find."""
        programs = [_GCC[self.core][0], *(["clang"] if self.compiler == "Clang" else [])]
        return [each for each in programs if not shutil.which(each)]

    @property
    def knows_core(self):
        return not self.complaints(".", "-fsyntax-only", "-Wno-pedantic", "/dev/null")

    def complaints(self, folder, *arguments):
        """Empty if it builds without a warning."""
        if self.compiler == "GCC":
            command = _GCC[self.core]
        else:
            library = "RISC-V" if self.core == "RISC-V" else "Cortex-M0"
            command = [*_CLANG[self.core], *([] if self.core == "host" else ["-isystem", library_headers(library)])]
        command = [*command, *LANGUAGES[self.language], self.level, *WARNINGS, *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
        return done.stderr or (f"status {done.returncode}" if done.returncode else "")


# By set of kernels.
BUILDS = {
    kernels: [Build(*each) for each in product(("GCC", "Clang"), cores, LANGUAGES, LEVELS)]
    for kernels, cores in ({"portable": _PORTABLE_CORES} | FAST_CORES).items()
}


@cache
def library_headers(core):
    """Clang borrows the C library that GCC has for a core."""
    command = [*_GCC[core], "-M", "-x", "c", "-"]
    listed = subprocess.run(command, input="#include <string.h>", capture_output=True, text=True, check=True).stdout
    return str(next(Path(each).parent for each in listed.split() if each.endswith("/string.h")))


def write_code(folder, name, source, header):
    Path(folder, f"{name}.c").write_text(source, encoding="utf-8")
    Path(folder, f"{name}.h").write_text(header, encoding="utf-8")
