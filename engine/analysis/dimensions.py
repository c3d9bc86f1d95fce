"""The dimensions of a model that a user may vary, and which of them is a language model's context."""

from engine.ir.model import Model

# Words in the names of a context's length, the most telling first.
_CONTEXT_WORDS = ("past", "cache_len", "context", "total")


def free_dimensions(model: Model) -> list[str]:
    """Those given as numbers, and not as arithmetic on others."""
    return [name for name in model.sizes.dims if str(model.formulas.get(name, 0)).isdecimal()]


def context_dimension(model: Model) -> str | None:
    free = free_dimensions(model)
    return next((name for word in _CONTEXT_WORDS for name in free if word in name.lower()), None)
