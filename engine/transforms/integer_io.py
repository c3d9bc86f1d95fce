"""What shrinking adds for a model whose conversions at the ends were dropped first."""

import threading
from dataclasses import replace

from engine.ir.model import Model
from engine.planning.options import Options
from engine.transforms.result import Shrunk


def with_ends_settled(model: Model, options: Options) -> tuple[Model, Options]:
    """The model to rewrite, and the options for planning its rewrites."""
    if not options.integer_io:
        return model, options
    from engine.planning.integer_io import with_integer_ends

    return with_integer_ends(model), replace(options, integer_io=False)


def with_ends_verified(result: Shrunk, model: Model, seed: int, stop: threading.Event) -> Shrunk:
    """So far it was compared only with `model`, and not with the file as given that this was made from."""
    result = replace(result, ends=model.ends)
    if model.given is None:
        return result
    from engine.deploy.tflite.ends import compare_ends

    is_compared, sentence = compare_ends(model, result.model_file, seed, stop)
    return replace(
        result,
        verified=result.verified and is_compared,
        verification=f"{result.verification} {sentence}",
    )
