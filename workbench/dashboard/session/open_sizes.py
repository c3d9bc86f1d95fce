"""Which sizes to ask the user for, when a model leaves some open."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine import InputError, UnknownSizeError
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.request import SIZE_PREFIXES
from workbench.dashboard.session.server_state import ServerState


class SizesNeededError(InputError):
    """The model cannot be planned with the sizes that the request gives."""

    def __init__(self, cause: InputError, fields: dict[str, str]) -> None:
        super().__init__(str(cause))
        self.cause = cause
        self.fields = fields  # the keys to ask for, sorted so that they keep their places, with what is known


@contextmanager
def asking_for_sizes(state: ServerState, request: Query) -> Iterator[None]:
    """Turn an error that other sizes may mend into a question."""
    try:
        yield
    except InputError as error:
        typed = [key for key in request if key.startswith(SIZE_PREFIXES)]
        if not isinstance(error, UnknownSizeError) and (not typed or _refusal(state, request) is None):
            raise
        first = _asked(
            _refusal(state, {key: text for key, text in request.items() if key not in typed}) if typed else error
        )
        fields = dict.fromkeys(typed, "") | _asked(error) | first
        raise SizesNeededError(error, dict(sorted(fields.items()))) from error


def _refusal(state: ServerState, request: Query) -> InputError | None:
    try:
        state.opened(request)
    except InputError as error:
        return error
    return None


def _asked(error: InputError | None) -> dict[str, str]:
    if not isinstance(error, UnknownSizeError):
        return {}
    dims = {f"dim.{name}": error.links.get(name, "") for name in error.dims}
    shapes = {f"shape.{name}": known for name, known in error.shapes.items()}
    return dims | shapes | {f"bound.{name}": error.outlines.get(name, "") for name in error.bounds}
