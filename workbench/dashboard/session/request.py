"""A request for a plan as a URL's query, and back. An option's key is its name in `Options`."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

from engine import InputError, Options
from engine.facade import Budgets, PlanOrigin, Sizes, length, shape
from workbench.dashboard.session.query import Query
from workbench.present.options import OPTIONS, SIZES, texts_of

SIZE_PREFIXES = ("dim.", "shape.", "bound.")
BUDGETS = [field.name for field in fields(Budgets)]
# A size has a key of its own, a variable store is a file that the caller looks up, and the rest is set per plan.
OPTION_KEYS = [name for name in OPTIONS if name not in (*SIZES, "store", "priority", "replan")]
PLAN_FILE = "given"  # the key of an uploaded plan
MODEL_FILE = "model_file"  # and that of the model which an uploaded manifest names
_SCALAR = "scalar"  # the empty shape, since an empty value leaves the URL


def origin_in(request: Query) -> PlanOrigin:
    """The key `strategy` names a strategy, or else where a plan from elsewhere is found."""
    elsewhere = (PlanOrigin.STORED, PlanOrigin.SUPPLIED)
    return next((origin for origin in elsewhere if origin == request.get("strategy")), PlanOrigin.MADE)


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def read_field(label: str, read: Callable[[Any], Any], typed: Any) -> Any:
    try:
        return read(typed)
    except InputError as error:
        raise InputError(f"{label}: {error.args[0]}") from error


def _argument(key: str, text: str) -> Any:
    if not OPTIONS[key].metavar:
        return True
    return lines(text) if OPTIONS[key].repeats else text.strip()


def read_options(query: Query, keys: Iterable[str] = OPTION_KEYS) -> Options:
    if origin_in(query) is not PlanOrigin.MADE:
        query = {**query, "strategy": ""}
    try:
        return Options(**{key: _argument(key, query[key]) for key in keys if query.get(key)})
    except InputError as error:
        if error.option and error.args[0].startswith(("'", '"')):  # it quotes the field, and continues no sentence
            raise InputError(f"{OPTIONS[error.option].label}: {error.args[0]}") from error
        raise


def read_budgets(query: Query) -> dict[str, Any]:
    return budgets_in(read_options(query, BUDGETS))


def budgets_in(options: Options) -> dict[str, Any]:
    return {key: getattr(options, key) for key in BUDGETS if key in options.changed}


def sizes_in(query: Query) -> dict[str, str]:
    return {key: text for key, text in query.items() if key.startswith(SIZE_PREFIXES) and text}


def read_sizes(query: Query) -> Sizes:
    def named(prefix: str, read: Callable[[str], Any]) -> dict[str, Any]:
        texts = {key.removeprefix(prefix): text for key, text in query.items() if key.startswith(prefix) and text}
        return {name: read_field(name, read, text.strip()) for name, text in sorted(texts.items())}

    return Sizes(dims=named("dim.", length), shapes=named("shape.", _shape), bounds=named("bound.", _shape))


def _shape(text: str) -> tuple[int, ...]:
    return shape("" if text == _SCALAR else text)


def option_text(key: str, value: Any) -> str:
    if not OPTIONS[key].metavar:
        return "on"
    return ("\n" if OPTIONS[key].control == "lines" else ",").join(texts_of(key, value))


def options_query(options: Options) -> dict[str, str]:
    """The keys of the options that differ from their defaults."""
    return {key: option_text(key, getattr(options, key)) for key in options.changed if key in OPTION_KEYS}


def sizes_query(sizes: Sizes) -> dict[str, str]:
    query = {f"dim.{name}": str(value) for name, value in sizes.dims.items()}
    for prefix, shapes in (("shape.", sizes.shapes), ("bound.", sizes.bounds)):
        query |= {prefix + name: "x".join(map(str, lengths)) or _SCALAR for name, lengths in shapes.items()}
    return query
