"""What can go wrong, in words meant for the user."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple


class Remedy(NamedTuple):
    """An option that would help, by its name in Python, and what it does, as in "force: writes it all the same"."""

    option: str
    effect: str


class InputError(ValueError):
    """A file or an option that cannot be used. The message gives the file, the place and the cause.

    It never names a flag or a control, since only the front end knows what the user sees. With `option`, the message
    continues a sentence that starts with that option's name.
    """

    file: str | None = None

    def __init__(self, *message: object, option: str = "", remedy: Remedy | None = None) -> None:
        super().__init__(*message)
        self.option = option
        self.remedy = remedy

    def worded(self, label: Callable[[str], str | None]) -> str:
        """The whole message. `label` gives the user's name for an option, or None if the user cannot set it."""
        text = super().__str__()
        if self.option:
            text = f"{label(self.option) or self.option} {text}"
        if self.remedy and (name := label(self.remedy.option)):
            text = f"{text}; {name} {self.remedy.effect}"
        return f"{self.file}: {text}" if self.file else text

    def __str__(self) -> str:
        return self.worded(lambda option: f"`{option}`")


class VerdictError(InputError):
    """The input is sound, but no file is written: the model misses a budget or cannot run."""


class StrategyError(VerdictError):
    """A strategy of the user's own failed, or gave offsets that the checker rejects. No plan is released."""

    def __init__(self, strategy: str, cause: str) -> None:
        super().__init__(f"the strategy {strategy!r} {cause}")
        self.cause = cause


class PriorityError(InputError):
    """A priority is sound arithmetic, but has no value for this model."""

    def __init__(self, priority: str, cause: str) -> None:
        super().__init__(f"the priority {priority!r} {cause}")
        self.cause = cause


class OverLimitError(InputError):
    """A size is past a limit that the graph shows, or the plan is past the limit on all arenas together."""


class UnusedSizeError(InputError):
    """The model has no use for a size that was given. `option` is dims, shapes or bounds."""

    def __init__(self, message: str, *, option: str, name: str | None = None) -> None:
        super().__init__(message, option=option)
        self.name = name  # None if no entry of that option applies


class UnknownSizeError(InputError):
    """The model is sound, but its sizes depend on values that only the user can give."""

    def __init__(
        self,
        message: str,
        *,
        dims: Iterable[str] = (),
        shapes: Mapping[str, str] | None = None,
        bounds: Iterable[str] = (),
        outlines: Mapping[str, str] | None = None,
        links: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.dims = tuple(dims)  # the named dimensions that need a length
        self.shapes = dict(shapes or {})  # the inputs that need a shape, each with what is known, such as "?x3"
        self.bounds = tuple(bounds)  # the tensors that need a largest shape
        self.outlines = dict(outlines or {})  # what is known of the shapes of those tensors
        self.links = dict(links or {})  # for some of `dims`, the arithmetic on the others that is likely meant


class UnsafePlanError(RuntimeError):
    """One of memplan's strategies made a plan that the checker rejects. This is a defect, and the plan is withheld."""


@contextmanager
def about(file: str) -> Iterator[None]:
    """Name `file` in any input error raised inside, unless an inner block has named its own."""
    try:
        yield
    except InputError as error:
        error.file = error.file or file
        raise


def suggestion(name: str, known: Iterable[str]) -> str:
    """A clause that proposes the nearest known name, or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(name, list(known), n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def clash(first: str, second: str, cause: str) -> InputError:
    """The refusal for two nodes whose demands cannot both hold."""
    if first == second:
        return InputError(f"node {first!r}: {cause}; a copy of the tensor would resolve it")
    return InputError(f"nodes {first!r} and {second!r} clash: {cause}; a copy between them would resolve it")
