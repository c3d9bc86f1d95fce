"""What shrinking would reach if the conversions at the model's ends were dropped first."""

import threading
from dataclasses import replace
from typing import TYPE_CHECKING

from engine.analysis.integer_io import end_bytes
from engine.base.errors import InputError
from engine.ir.model import Model
from engine.planning.options import Options

if TYPE_CHECKING:
    from engine.transforms.result import ShrinkChoice


def shrunk_with_integer_io(model: Model, options: Options, stop: threading.Event) -> "ShrinkChoice | None":
    """The smallest such rewrite, planned for real. None if the model has no such ends, or cannot be shrunk."""
    if options.integer_io or end_bytes(model) is None:
        return None
    from engine.transforms.shrinking import smallest_choice

    try:
        return smallest_choice(model, replace(options, integer_io=True), stop=stop)
    except InputError:  # the advice on plain shrinking gives the cause
        return None
