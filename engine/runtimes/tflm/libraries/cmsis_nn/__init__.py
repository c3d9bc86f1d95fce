"""Arm's CMSIS-NN, built with GCC and KERNELS_OPTIMIZED_FOR_SPEED, in the version that TFLite Micro pins."""

from functools import partial

from engine.runtimes.tflm.kernel import followed_by
from engine.runtimes.tflm.libraries import history
from engine.runtimes.tflm.libraries.cmsis_nn import earlier
from engine.runtimes.tflm.libraries.cmsis_nn.core import Core
from engine.runtimes.tflm.libraries.cmsis_nn.dsp import DSP
from engine.runtimes.tflm.libraries.cmsis_nn.helium import HELIUM
from engine.runtimes.tflm.libraries.cmsis_nn.kernels import replacements
from engine.runtimes.tflm.libraries.snapshots import by_date
from engine.runtimes.tflm.library import Library


def _library_on(title: str, core: Core, day: str) -> Library:
    """The same operators may work in place: ADD and MUL load a group of elements before they store that group."""
    reference = history.reference_on(day)
    kernels = {**reference.kernels, **replacements(core, reference.kernels)}
    for fix in earlier.FIXES:
        if day < fix.day:
            kernels |= {op: followed_by(kernels[op], fix.check, core) for op in fix.ops}
    version = f"{reference.version}, CMSIS-NN {earlier.pinned_on(day)}"
    return reference._replace(title=title, version=version, kernels=kernels)


_DAYS = {*history.DAYS, *earlier.PINNED, *(fix.day for fix in earlier.FIXES)}
RELEASES = by_date(partial(_library_on, "CMSIS-NN on Cortex-M4, M7 or M33", DSP), _DAYS)
HELIUM_RELEASES = by_date(partial(_library_on, "CMSIS-NN with Helium, on Cortex-M55 or M85", HELIUM), _DAYS)
