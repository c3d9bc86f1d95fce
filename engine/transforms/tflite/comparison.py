"""Running the original and the shrunk model in TFLite Micro."""

import threading
from collections.abc import Mapping, Sequence

from engine.base.processes import CrashedError, OutOfTimeError, UnfinishedError
from engine.deploy.tflite import interpreter
from engine.formats.tflite.editor import renumbered, write_file
from engine.formats.tflite.file import ModelFile
from engine.transforms.rewriter import Comparison, Rewritten

INVOCATIONS = 3  # on one interpreter, so that state carries over


def compare_by_running(
    original: ModelFile,
    rewritten: Rewritten,
    ends: Mapping[int, str],
    *,
    arena: int,
    seed: int,
    stop: threading.Event | None = None,
) -> Comparison:
    """`ends` names the tensors that end a region. A final softmax could hide an error, so they are compared too.

    Reading them changes their lives, so that takes a run without the plan, beside the run of the file as it is.
    """
    if not interpreter.is_installed():
        cause = f"the TFLite Micro interpreter is not installed ({interpreter.INSTALL_HINT})"
        return Comparison(None, f"The models were not run, because {cause}.")
    outputs = original.subgraphs[0].outputs
    inner = [tensor for tensor in ends if tensor not in outputs]

    def run(content: bytes, seconds: float | None = None) -> interpreter.Execution:
        return interpreter.execute(content, arena, invocations=INVOCATIONS, seed=seed, seconds=seconds, stop=stop)

    try:
        expected = run(_showing(original, inner))
    except CrashedError as error:
        return Comparison(None, f"The models were not compared: the interpreter cannot run the original ({error}).")
    except UnfinishedError as error:
        return Comparison(None, f"The models were not compared, for want of a run of the original: {error}.")
    names = [f"output {position}" for position in range(len(outputs))] + [f"tensor {ends[each]!r}" for each in inner]
    drafts = [_showing(rewritten.recipe, inner)] if inner and isinstance(rewritten.recipe, ModelFile) else []
    for content in (*drafts, rewritten.content):
        try:
            found = run(content, expected.ample_seconds)
        except (CrashedError, OutOfTimeError) as error:
            return Comparison(False, f"TFLite Micro cannot run it: {error}")
        except UnfinishedError as error:
            return Comparison(None, f"The models were not compared, for want of a run of the new one: {error}.")
        for digests in zip(expected.outputs, found.outputs, strict=True):
            if differing := [name for name, old, new in zip(names, *digests, strict=False) if old != new]:
                return Comparison(False, f"{', '.join(differing)} differed in TFLite Micro")
    also = " and the end of each region" if inner else ""
    return Comparison(True, f"Identical in TFLite Micro on {INVOCATIONS} random inputs: every output{also}.")


def _showing(file: ModelFile, tensors: Sequence[int]) -> bytes:
    """The model without a plan, and with these tensors as further outputs."""
    main, *others = file.subgraphs
    return write_file(renumbered(file._replace(subgraphs=(main._replace(outputs=(*main.outputs, *tensors)), *others))))
