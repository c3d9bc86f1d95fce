"""The sets of kernels that compiled code can have. They differ only in their innermost loops."""

from typing import NamedTuple


class KernelSet(NamedTuple):
    name: str
    title: str
    core: str  # on which its instructions are counted, as compilers name it
    condition: str = ""  # for the preprocessor: true where it can run; without one it runs anywhere
    needs: str = ""  # that condition in words
    peer: str = "reference"  # TFLite Micro's kernel library for the same cores


_CORTEX_M = "defined(__GNUC__) && defined(__thumb2__) && defined(__ARMEL__)"

PORTABLE = KernelSet("portable", "Portable C", "cortex-m4")
DSP = KernelSet(
    "dsp",
    "Arm DSP (Cortex-M4, M7, M33)",
    "cortex-m4",
    f"{_CORTEX_M} && defined(__ARM_FEATURE_DSP)",
    "GCC or Clang, and a little-endian Arm core with the DSP extension, such as -mcpu=cortex-m4",
    "cmsis-nn",
)
HELIUM = KernelSet(
    "helium",
    "Arm Helium (Cortex-M55, M85)",
    "cortex-m55",
    f"{_CORTEX_M} && defined(__ARM_FEATURE_MVE)",
    "GCC or Clang, and a little-endian Arm core with Helium, such as -mcpu=cortex-m55 -mfloat-abi=hard",
    "cmsis-nn-mve",
)
KERNEL_SETS = {each.name: each for each in (PORTABLE, DSP, HELIUM)}  # the first is the default
