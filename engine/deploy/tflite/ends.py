"""Holds a model with integer ends against the file as given, by running both in TFLite Micro."""

import threading

from engine.base.errors import UnsafePlanError
from engine.base.processes import CrashedError, RunSize, UnfinishedError, call
from engine.deploy.tflite import interpreter
from engine.formats.tflite.editor import write_file
from engine.formats.tflite.reader import parsed
from engine.ir.model import Model
from engine.runtimes.tflm.planned import with_weights_inside
from engine.runtimes.tflm.preparation import prepare

_INVOCATIONS = 3  # on one interpreter, so that state carries over
_SPARE_ARENA = 2**26  # for the records of a 64-bit build; pages that nothing touches cost nothing
_COPIES = 4  # two models, each in its interpreter and on its way there
_WORKER = "engine.deploy.tflite.ends_process:differing_outputs"


def compare_ends(model: Model, content: bytes, seed: int, stop: threading.Event | None = None) -> tuple[bool, str]:
    """Whether they were compared, and a sentence. `content` is the file of `model`, or a rewrite of it.

    Other results raise an `UnsafePlanError`.
    """
    assert model.given and model.ends
    uncompared = "It was NOT compared with the file as given"
    if not interpreter.is_installed():
        return False, f"{uncompared}: {interpreter.INSTALL_HINT} would allow it."
    file = with_weights_inside(parsed(model.given.source).file)._replace(offsets=None)  # its plan may be unsafe
    prepared = prepare(file)
    if prepared.failure:
        return False, f"{uncompared}, which TFLite Micro cannot run."
    tensors = sum(prepared.sizes) + max((sum(each.scratch) for each in prepared.operators), default=0)
    arguments = write_file(file), content, model.ends, 2 * tensors + _SPARE_ARENA, _INVOCATIONS, seed
    try:
        differing = call(_WORKER, *arguments, size=RunSize(_COPIES * tensors, _COPIES * len(content)), stop=stop)
    except (CrashedError, UnfinishedError) as error:
        return False, f"{uncompared}: {error}."
    if differing:
        raise UnsafePlanError(f"with integer ends, output {differing[0]} differs from that of the file as given")
    return True, "Scaled as stated, its outputs are identical to those of the file as given."
