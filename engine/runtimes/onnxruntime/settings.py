"""The session options that change how much memory ONNX Runtime takes."""

from collections.abc import Iterable
from typing import NamedTuple

from engine.base.errors import InputError

THREADS = 16  # the most that the figure allows for, unless the settings give a number
# By the name that a user gives, the setting that it turns off.
_SWITCHES = {
    "no-memory-pattern": "memory_pattern",
    "no-arena": "arena",
    "no-prepacking": "prepacking",
    "no-optimisation": "optimises",
}
_THREADS = "threads="
_MOST_THREADS = 1024


class Settings(NamedTuple):
    """The defaults are the runtime's own."""

    memory_pattern: bool = True  # from the second run on, one more block holds all the activations
    arena: bool = True  # memory that a run frees is kept for the next
    prepacking: bool = True  # kernels keep their weights in a layout of their own
    optimises: bool = True  # it rewrites the graph while it loads; needless for a file that it saved itself
    threads: int | None = None  # None is one for each core

    @classmethod
    def named(cls, names: Iterable[str]) -> "Settings":
        settings = cls()
        for name in names:
            count = name.removeprefix(_THREADS)
            if name in _SWITCHES:
                settings = settings._replace(**{_SWITCHES[name]: False})
            elif name != count and count.isdecimal() and len(count) < 5 and 0 < int(count) <= _MOST_THREADS:
                settings = settings._replace(threads=int(count))
            else:
                known = f"{', '.join(_SWITCHES)} and {_THREADS}N, with N from 1 to {_MOST_THREADS:,}"
                raise InputError(f"has no setting {name!r}; there are {known}", option="session")
        return settings

    @property
    def names(self) -> tuple[str, ...]:
        """Of those that differ from the defaults."""
        switches = tuple(name for name, field in _SWITCHES.items() if not getattr(self, field))
        return (*switches, f"{_THREADS}{self.threads}") if self.threads else switches

    def lines(self) -> list[str]:
        """Python that makes `options`, for `onnxruntime.InferenceSession(path, options)`."""
        lines = ["options = onnxruntime.SessionOptions()"]
        if not self.memory_pattern:
            lines.append("options.enable_mem_pattern = False")
        if not self.arena:
            lines.append("options.enable_cpu_mem_arena = False")
        if not self.prepacking:
            lines.append('options.add_session_config_entry("session.disable_prepacking", "1")')
        if not self.optimises:
            lines.append("options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL")
        if self.threads:
            lines.append(f"options.intra_op_num_threads = {self.threads:d}")
        return lines


DEFAULTS = Settings()
