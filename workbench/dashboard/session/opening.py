"""Which of the files that were picked or dropped together is the model to open."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from engine import InputError
from engine.facade import ESPHOME_KERNELS, FORMATS, Manifest
from workbench.dashboard.session.query import Changes, Query
from workbench.dashboard.session.request import MODEL_FILE
from workbench.dashboard.session.server_state import ServerState


class Opening(NamedTuple):
    changes: Changes
    note: str = ""


def opening(state: ServerState, tokens: Sequence[str], query: Query) -> Opening:
    """A manifest comes before all else, with the model that it names or the only one there is."""
    names = {token: state.files.find(token).name for token in tokens}
    manifests = {token: manifest for token in names if (manifest := _manifest(state, token))}
    changes: Changes
    if manifests:
        token, manifest = next(iter(manifests.items()))
        models = [each for each in names if PurePath(names[each]).suffix.lower() in FORMATS["tflite"].suffixes]
        named = [each for each in names if names[each] == manifest.file_name]
        # The manifest's arena and chip outrank what was chosen for the last model.
        changes = {
            "file": token,
            MODEL_FILE: next(iter(named or (models if len(models) == 1 else ())), None),
            "ram": None,
        }
        if query.get("kernels") not in ESPHOME_KERNELS:
            changes["kernels"] = None
    else:
        changes = {"file": min(names, key=lambda each: _precedence(names[each]))}
    unused = [name for token, name in names.items() if token not in changes.values()]
    return Opening(changes, f"One model is opened at a time. Not used: {', '.join(unused)}." if unused else "")


def _manifest(state: ServerState, token: str) -> Manifest | None:
    with suppress(InputError):  # opening it says what is wrong
        return state.manifest(token)
    return None


def _precedence(name: str) -> int:
    """The table of formats has the whole models first."""
    suffix = PurePath(name).suffix.lower()
    return next((rank for rank, each in enumerate(FORMATS.values()) if suffix in each.suffixes), len(FORMATS))
