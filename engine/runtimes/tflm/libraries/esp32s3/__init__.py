"""Espressif's kernels (esp-tflite-micro, kernels/esp_nn) with ESP-NN's code for the ESP32-S3.

The two components are released apart, and each esp-tflite-micro accepts any later esp-nn. So a release is a pair.
"""

from collections.abc import Callable

from engine.runtimes.tflm.kernel import followed_by
from engine.runtimes.tflm.libraries.esp32s3 import others
from engine.runtimes.tflm.libraries.esp32s3.convolution import convolution
from engine.runtimes.tflm.libraries.esp32s3.depthwise import depthwise
from engine.runtimes.tflm.libraries.esp32s3.versions import (
    KERNELS_MENDED,
    NN_FIRST,
    NN_MENDED,
    NN_REWRITTEN,
    NN_WIDER_GAP,
    TELLS_FILTER_CHANNELS,
    Version,
    dotted,
)
from engine.runtimes.tflm.libraries.history import reference_on
from engine.runtimes.tflm.libraries.reference import REFERENCE
from engine.runtimes.tflm.library import Library, Release, Releases
from engine.runtimes.tflm.records import WIDE_ENUMS, WORD

# Each esp-tflite-micro with the day of the TFLite Micro that it carries, and the esp-nn of its own time.
_COMPONENTS: dict[Version, tuple[str, Version]] = {
    (1, 4, 0): ("2026-07-20", (1, 2, 3)),
    (1, 3, 8): ("2026-07-20", (1, 2, 3)),
    (1, 3, 7): ("2026-05-11", (1, 2, 3)),
    (1, 3, 5): ("2025-11-17", (1, 1, 2)),
    (1, 3, 4): ("2025-09-01", (1, 1, 2)),
    (1, 3, 3): ("2025-01-14", (1, 1, 2)),
}
# Each esp-nn with the esp-tflite-micro of its own time.
_ESP_NN: dict[Version, Version] = {
    (1, 2, 3): (1, 4, 0),
    **dict.fromkeys(((1, 2, 2), (1, 2, 1), (1, 2, 0)), (1, 3, 5)),
    **dict.fromkeys(((1, 1, 2), (1, 1, 1), (1, 1, 0)), (1, 3, 3)),
}
# What a new project has got at some time since July 2025, without those that repeat the one before.
_KNOWN = ("1.4.0", "1.3.7", "1.3.5+1.2.3", "1.3.5+1.2.2", "1.3.5+1.2.0", "1.3.5", "1.3.4", "1.3.3")


def _library(component: Version, esp_nn: Version) -> Library:
    reference = reference_on(_COMPONENTS[component][0])
    kernels = dict(reference.kernels)

    def replace(op: str, file: str, more_state: int, check: Callable[..., None], **facts: object) -> None:
        """Espressif's kernels prepare as the reference kernels do, and then ask for more. They share no history."""
        kernel = REFERENCE.kernels[op]
        own = kernel._replace(follows=f"esp_nn/{file}: Prepare", state=kernel.state + more_state)
        kernels[op] = followed_by(own, check, **facts)

    def since(*changes: Version) -> Version:
        """Releases between two changes share a kernel, which is then replayed once."""
        return max(change for change in (NN_FIRST, *changes) if change <= esp_nn)

    # esp-nn 1.2.3 takes a filter whose channels it is not told for one with groups.
    is_portable = esp_nn >= NN_MENDED and component < TELLS_FILTER_CHANNELS
    nn, is_recent = since(NN_REWRITTEN, NN_MENDED), component >= KERNELS_MENDED
    replace("CONV_2D", "conv.cc", WORD if is_recent else 0, convolution, nn=nn, is_portable=is_portable)
    replace("DEPTHWISE_CONV_2D", "depthwise_conv.cc", WORD, depthwise, nn=since(NN_WIDER_GAP, NN_REWRITTEN))
    replace("FULLY_CONNECTED", "fully_connected.cc", 0, others.fully_connected, nn=nn, takes_per_channel=is_recent)
    replace("SOFTMAX", "softmax.cc", 2 * WORD, others.softmax, nn=since(NN_REWRITTEN))
    replace("AVERAGE_POOL_2D", "pooling.cc", 0, others.average_pooling)
    replace("MUL", "mul.cc", 0, others.multiplication)
    replace("MAX_POOL_2D", "pooling.cc", 0, others.max_pooling)
    return Library(
        title="ESP-NN on ESP32-S3",
        version=f"esp-tflite-micro {dotted(component)}, esp-nn {dotted(esp_nn)}, {reference.version}",
        kernels=kernels,
        # The vector code of ADD and MUL does not promise to read before it writes.
        in_place=tuple(op for op in reference.in_place if op not in ("ADD", "MUL")),
        emulated_chip="ESP32-S3",
        enums=WIDE_ENUMS,
        state_overruns={} if is_recent else {"CONV_2D": WORD},  # its Init forgets the index of the scratch buffer
    )


def _release(name: str) -> Release | None:
    """For a version of either component, or for both as in 1.3.3+1.2.3. The registry's ~1 marks a second upload."""
    by_name = {dotted(version): version for version in (*_COMPONENTS, *_ESP_NN)}
    versions = [by_name.get(part.removeprefix("v").partition("~")[0], ()) for part in name.split("+")]
    match versions:
        case [component] if component in _COMPONENTS:
            esp_nn = _COMPONENTS[component][1]
            pairs = [(component, each) for each in _ESP_NN if each > esp_nn]
        case [esp_nn] if esp_nn in _ESP_NN:
            component = _ESP_NN[esp_nn]
            pairs = [
                (each, esp_nn) for each, (_, least) in _COMPONENTS.items() if least <= esp_nn and each != component
            ]
        case [component, esp_nn] if component in _COMPONENTS and esp_nn in _ESP_NN:
            pairs = []
        case _:
            return None
    title = f"esp-tflite-micro {dotted(component)} and esp-nn {dotted(esp_nn)}"
    possible = (_release("+".join(map(dotted, pair))) for pair in pairs)
    return Release(name, title, _library(component, esp_nn), tuple(filter(None, possible)))


RELEASES = Releases(tuple(filter(None, map(_release, _KNOWN))), _release)
