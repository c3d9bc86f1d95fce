"""The versions of Espressif's two components, and the checks that several of its kernels share."""

from engine.runtimes.tflm.kernel import ON_THE_STACK, KernelCall, refuse_defect

Version = tuple[int, ...]

NN_FIRST: Version = (1, 1, 0)

# The first esp-nn with each change to the S3's code.
NN_WIDER_GAP: Version = (1, 2, 0)  # depthwise kernels ask for the whole gap between their 16-bit copies
NN_REWRITTEN: Version = (1, 2, 1)  # new methods and scratch sizes for both convolutions, FULLY_CONNECTED and SOFTMAX
NN_MENDED: Version = (1, 2, 3)  # FULLY_CONNECTED and the 1x1 convolution are mended; convolutions have a wider margin

# The same for the P4's.
P4_END_PADDING: Version = (1, 1, 2)  # CONV_2D minds padding that lies only after the input
P4_REWRITTEN: Version = (1, 2, 3)  # new methods and scratch sizes for CONV_2D, and vector code for the other kernels

# The same for esp-tflite-micro.
KERNELS_MENDED: Version = (1, 3, 4)  # FULLY_CONNECTED takes a scale for each channel; CONV_2D's record is whole
TELLS_FILTER_CHANNELS: Version = (1, 3, 7)

_NOTABLE_STACK = 1024  # ESP-IDF gives its main task 3,584 bytes


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


# Not to the first that mends a given defect, since 1.2.1 and 1.2.2 have others.
UPDATE_ESP_NN = f"update esp-nn to {dotted(NN_MENDED)} or later"


def since(esp_nn: Version, *changes: Version) -> Version:
    """The last of these changes that it has. Releases between two changes share a kernel, which is replayed once."""
    return max(change for change in (NN_FIRST, *changes) if change <= esp_nn)


def is_taken_for_groups(component: Version, esp_nn: Version) -> bool:
    """esp-nn 1.2.3 takes a filter whose channels it is not told for one with groups, and leaves that to plain C."""
    return esp_nn >= NN_MENDED and component < TELLS_FILTER_CHANNELS


def refuse_before(mended: Version, nn: Version, is_hit: object, effect: str) -> None:
    refuse_defect(nn < mended and is_hit, effect, UPDATE_ESP_NN)


def note_stack(call: KernelCall, size: int) -> None:
    if size > _NOTABLE_STACK:
        call.caveats.append(f"keeps {size:,} {ON_THE_STACK}")
