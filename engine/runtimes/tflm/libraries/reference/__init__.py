"""The portable kernels in tensorflow/lite/micro/kernels. Every other library replaces only a few of them."""

from engine.runtimes.tflm.libraries.reference import (
    activations,
    arithmetic,
    control,
    custom,
    layers,
    movement,
    recurrent,
    selection,
)
from engine.runtimes.tflm.library import Library

REFERENCE = Library(
    title="Portable reference kernels",
    version="tflite-micro 90b983c2b",
    kernels={
        **activations.KERNELS,
        **arithmetic.KERNELS,
        **layers.KERNELS,
        **recurrent.KERNELS,
        **movement.KERNELS,
        **selection.KERNELS,
        **control.KERNELS,
        **custom.KERNELS,
    },
    # RESHAPE and DYNAMIC_UPDATE_SLICE test for this case, and SLICE copies one element at a time, at rising positions.
    # The others read element i of each input before they write element i. SQUEEZE and CONCATENATION call memcpy, which
    # forbids overlap, and some releases of QUANTIZE go over their input twice.
    in_place=(
        *("RESHAPE", "EXPAND_DIMS", "DYNAMIC_UPDATE_SLICE", "SLICE", "ADD", "SUB", "MUL"),
        *("RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH", "LOGISTIC", "TANH"),
    ),
)
