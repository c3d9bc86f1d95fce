"""What the page says when something goes wrong."""

import logging

from engine import InputError, UnsafePlanError
from engine.facade import Manifest
from workbench.present.options import OPTIONS

FORCE = "force"
# The controls that are not fields of a form, by the engine's name for what they set.
_OTHER_LABELS = {
    "dims": "The dimension",
    "shapes": "The shape of",
    "bounds": "The largest shape of",
    "buffers": "The caller’s buffers",
    "batch": "Batch",
    FORCE: "“Write it anyway”",
}


class ExpiredError(InputError):
    """The server no longer holds an upload or a plan that the page names."""


class ModelNeededError(InputError):
    """A manifest was uploaded without its model."""

    def __init__(self, name: str, manifest: Manifest) -> None:
        super().__init__(f"{name} is an ESPHome manifest, and needs its model, {manifest.file_name}")
        self.manifest = manifest


def label_of(option: str) -> str | None:
    """What the page calls an option; None if it has no control for it."""
    return _OTHER_LABELS.get(option) or (f"“{OPTIONS[option].label}”" if option in OPTIONS else None)


def log_if_defect(error: Exception) -> None:
    if not isinstance(error, InputError):
        logging.getLogger("memplan").error("A request failed", exc_info=error)


def message_for(error: Exception) -> str:
    if isinstance(error, InputError):
        return error.worded(label_of)
    if isinstance(error, UnsafePlanError):
        return f"The checker rejected the plan, so it is withheld. This is a defect in memplan: {error}"
    if isinstance(error, MemoryError):
        return "The server ran out of memory."
    return f"memplan failed unexpectedly ({type(error).__name__}: {error}). The server's terminal has the details."
