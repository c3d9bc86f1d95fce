"""Espressif's kernels (esp-tflite-micro, kernels/esp_nn) with ESP-NN's code for each chip.

The two components are released apart, and each esp-tflite-micro accepts any later esp-nn. So a release is a pair.
"""

from functools import cache, partial

from engine.runtimes.tflm.kernel import followed_by
from engine.runtimes.tflm.libraries.esp_nn import calls
from engine.runtimes.tflm.libraries.esp_nn.calls import Chip, Steps
from engine.runtimes.tflm.libraries.esp_nn.versions import KERNELS_MENDED, Version, dotted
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
_FILES = {
    "CONV_2D": "conv.cc",
    "DEPTHWISE_CONV_2D": "depthwise_conv.cc",
    "FULLY_CONNECTED": "fully_connected.cc",
    "SOFTMAX": "softmax.cc",
    "AVERAGE_POOL_2D": "pooling.cc",
    "MAX_POOL_2D": "pooling.cc",
    "MUL": "mul.cc",
}


def releases_for(chip: Chip) -> Releases:
    release = partial(_release, chip)
    return Releases(tuple(filter(None, map(release, _KNOWN))), release)


@cache
def _library(chip: Chip, component: Version, esp_nn: Version) -> Library:
    """Espressif's kernels prepare as the reference kernels do, and then ask for more. They share no history."""
    reference, is_recent = reference_on(_COMPONENTS[component][0]), component >= KERNELS_MENDED
    more_state = {"CONV_2D": WORD if is_recent else 0, "DEPTHWISE_CONV_2D": WORD, "SOFTMAX": 2 * WORD}
    on_every_chip: Steps = {
        "CONV_2D": (calls.convolution, {}),
        "FULLY_CONNECTED": (calls.fully_connected, {"takes_per_channel": is_recent}),
        "SOFTMAX": (calls.softmax, {}),
        "AVERAGE_POOL_2D": (calls.pooling, {}),
        "MAX_POOL_2D": (calls.pooling, {}),
    }
    kernels = dict(reference.kernels)
    for op, file in _FILES.items():
        kernel = REFERENCE.kernels[op]
        kernels[op] = kernel._replace(follows=f"esp_nn/{file}: Prepare", state=kernel.state + more_state.get(op, 0))
    for op, (step, facts) in (*on_every_chip.items(), *chip.steps(component, esp_nn).items()):
        kernels[op] = followed_by(kernels[op], step, **facts)
    return Library(
        title=f"ESP-NN on {chip.name}",
        version=f"esp-tflite-micro {dotted(component)}, esp-nn {dotted(esp_nn)}, {reference.version}",
        kernels=kernels,
        in_place=tuple(op for op in reference.in_place if op not in chip.not_in_place),
        emulated_chip=chip.name,
        enums=WIDE_ENUMS,
        state_overruns={} if is_recent else {"CONV_2D": WORD},  # its Init forgets the index of the scratch buffer
    )


def _release(chip: Chip, name: str) -> Release | None:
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
    possible = (_release(chip, "+".join(map(dotted, pair))) for pair in pairs)
    return Release(name, title, _library(chip, component, esp_nn), tuple(filter(None, possible)))
