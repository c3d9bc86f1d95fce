"""Static memory planning for neural-network graphs. The names below are the public API; submodules are internal."""

from engine.check.fault import Fault
from engine.errors import InputError, UnknownSizeError, UnsafePlanError
from engine.levers.advice import Advice, advise
from engine.levers.sweep import Sweep, sweep
from engine.loading import load
from engine.model import Model
from engine.options import Options
from engine.planner import Progress, compare, plan
from engine.report.tables import buffer_table, buffers_csv, node_table, nodes_csv
from engine.result import Plan
from engine.runtime import embed, run
from engine.verifier import verify

__all__ = [
    "Advice",
    "Fault",
    "InputError",
    "Model",
    "Options",
    "Plan",
    "Progress",
    "Sweep",
    "UnknownSizeError",
    "UnsafePlanError",
    "advise",
    "buffer_table",
    "buffers_csv",
    "compare",
    "embed",
    "load",
    "node_table",
    "nodes_csv",
    "plan",
    "run",
    "sweep",
    "verify",
]
