"""What a compiler's macros tell about a build, and so whether an arena's size is meant for it."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.formats.tflite.editor import COMPRESSION_METADATA
from engine.runtimes.tflm.kernel import NEEDS_NDEBUG
from engine.runtimes.tflm.preparation import PreparedModel

# ESP-IDF names the chip in a header, and not on the command line.
CONFIGURATION = """\
#ifdef __has_include
#if __has_include("sdkconfig.h")
#include "sdkconfig.h"
#endif
#endif"""
HAS_WIDE_ENUMS = (
    "defined(__XTENSA__) || defined(__riscv) || (defined(__ARM_SIZEOF_MINIMAL_ENUM) && __ARM_SIZEOF_MINIMAL_ENUM == 4)"
)


class Mismatch(NamedTuple):
    """The runtime may have been compiled apart, so only what the macros show for certain counts as one."""

    condition: str  # for the preprocessor
    build: str  # continues "this build ..."


def _defined(*macros: str) -> str:
    return " || ".join(f"defined({macro})" for macro in macros)


_CMSIS = Mismatch(_defined("CMSIS_NN"), "has CMSIS-NN; use the kernels cmsis-nn, or cmsis-nn-mve with Helium")
_ESP = Mismatch(
    _defined("ESP_NN", "ESP_PLATFORM"), "is for an Espressif chip; use the kernels esp32, esp32s3 or esp32p4"
)
_PLAIN_C = Mismatch(_defined("CONFIG_NN_ANSI_C"), "has ESP-NN's plain C kernels, and not the optimised ones")
_VENDORS = Mismatch(_defined("XTENSA", "HEXAGON", "ARC_MLI", "CEVA"), "has kernels that memplan does not know")
_BY_LIBRARY = {
    "reference": (_CMSIS, _ESP),
    "cmsis-nn": (
        Mismatch(_defined("__ARM_FEATURE_MVE"), "is for a core with Helium; use the kernels cmsis-nn-mve"),
        Mismatch("!defined(__ARM_FEATURE_DSP)", "is not for an Arm core with the DSP extension"),
        Mismatch(_defined("__ARMCC_VERSION"), "uses Arm Compiler, with which CMSIS-NN asks for more scratch"),
    ),
    "cmsis-nn-mve": (
        Mismatch("!defined(__ARM_FEATURE_MVE)", "is for a core without Helium"),
        Mismatch(_defined("KERNELS_OPTIMIZED_FOR_SIZE"), "has KERNELS_OPTIMIZED_FOR_SIZE, which needs other scratch"),
    ),
    "esp32": (
        Mismatch("!defined(__XTENSA__) && !defined(__riscv)", "is not for an Espressif chip"),
        Mismatch(_defined("CONFIG_IDF_TARGET_ESP32S3"), "is for an ESP32-S3; use the kernels esp32s3"),
        Mismatch(_defined("CONFIG_IDF_TARGET_ESP32P4"), "is for an ESP32-P4; use the kernels esp32p4"),
        _PLAIN_C,
    ),
    "esp32s3": (
        Mismatch("!defined(__XTENSA__)", "is not for an ESP32-S3"),
        Mismatch(
            f"(defined(CONFIG_IDF_TARGET) && !defined(CONFIG_IDF_TARGET_ESP32S3)) || "
            f"{_defined('CONFIG_IDF_TARGET_ESP32', 'CONFIG_IDF_TARGET_ESP32S2')}",
            "is for another chip than the ESP32-S3",
        ),
        _PLAIN_C,
    ),
    "esp32p4": (
        Mismatch("!defined(__riscv)", "is not for an ESP32-P4"),
        Mismatch(
            "defined(CONFIG_IDF_TARGET) && !defined(CONFIG_IDF_TARGET_ESP32P4)",
            "is for another chip than the ESP32-P4",
        ),
        _PLAIN_C,
    ),
}


def mismatches(kernels: str, model: PreparedModel) -> Iterator[Mismatch]:
    yield Mismatch(
        "(defined(__SIZEOF_POINTER__) && __SIZEOF_POINTER__ != 4) || defined(_WIN64)", "does not have 32-bit pointers"
    )
    is_runtime_included = "defined(TENSORFLOW_LITE_CORE_C_COMMON_H_)"
    yield Mismatch(f"{is_runtime_included} && !defined(TF_LITE_STATIC_MEMORY)", "lacks TF_LITE_STATIC_MEMORY")
    if any(caveat.startswith(NEEDS_NDEBUG) for needs in model.operators for caveat in needs.caveats):
        yield Mismatch("!defined(NDEBUG)", "lacks NDEBUG, without which an assertion stops this model")
    if COMPRESSION_METADATA not in model.file.metadata:
        yield Mismatch(_defined("USE_TFLM_COMPRESSION"), "has USE_TFLM_COMPRESSION, whose records are larger")
    yield _VENDORS
    yield from _BY_LIBRARY[kernels]
