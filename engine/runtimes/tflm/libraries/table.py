"""The kernel libraries, by the names that users choose them with."""

from engine.base.errors import InputError, suggestion
from engine.runtimes.tflm.libraries import cmsis_nn, esp_nn, history
from engine.runtimes.tflm.libraries.esp_nn.generic import GENERIC
from engine.runtimes.tflm.libraries.esp_nn.p4 import P4
from engine.runtimes.tflm.libraries.esp_nn.s3 import S3
from engine.runtimes.tflm.libraries.snapshots import by_date
from engine.runtimes.tflm.library import Library, Releases

DEFAULT_LIBRARY = "reference"
RELEASES = {
    "reference": by_date(history.reference_on, history.DAYS),
    "cmsis-nn": cmsis_nn.RELEASES,
    "cmsis-nn-mve": cmsis_nn.HELIUM_RELEASES,
    "esp32": esp_nn.releases_for(GENERIC),
    "esp32s3": esp_nn.releases_for(S3),
    "esp32p4": esp_nn.releases_for(P4),
}
LIBRARIES = {name: releases.newest for name, releases in RELEASES.items()}


def releases_of(name: str) -> Releases:
    if name not in RELEASES:
        choices = ", ".join(RELEASES)
        raise InputError(f"must be one of {choices}, not {name!r}{suggestion(name, RELEASES)}", option="kernels")
    return RELEASES[name]


def library_named(name: str, release: str | None = None) -> Library:
    """Without a release, the newest."""
    return releases_of(name).to_serve(release)[0].library
