"""Static memory planning for neural networks. The names below are the public API; submodules are internal.

Each is loaded when it is first used, so that a program pays only for what it calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.analysis.advice import Advice as Advice
    from engine.analysis.advice import advise as advise
    from engine.analysis.differences import Difference as Difference
    from engine.analysis.differences import diff as diff
    from engine.analysis.sweeps import Sweep as Sweep
    from engine.analysis.sweeps import sweep as sweep
    from engine.analysis.tables import buffer_table as buffer_table
    from engine.analysis.tables import node_table as node_table
    from engine.base.errors import InputError as InputError
    from engine.base.errors import UnknownSizeError as UnknownSizeError
    from engine.base.errors import UnsafePlanError as UnsafePlanError
    from engine.deploy.table import embed as embed
    from engine.deploy.table import run as run
    from engine.export.csvs import buffers_csv as buffers_csv
    from engine.export.csvs import nodes_csv as nodes_csv
    from engine.ir.fault import Fault as Fault
    from engine.ir.model import Model as Model
    from engine.packing.pack import pack as pack
    from engine.planning.judgement import Judgement as Judgement
    from engine.planning.loading import load as load
    from engine.planning.options import Options as Options
    from engine.planning.planner import compare as compare
    from engine.planning.planner import plan as plan
    from engine.planning.result import Plan as Plan
    from engine.planning.solver import Progress as Progress
    from engine.planning.together import SharedPlan as SharedPlan
    from engine.planning.verify.verifier import verify as verify
    from engine.runtimes.runtime import Footprint as Footprint
    from engine.transforms.result import Shrunk as Shrunk
    from engine.transforms.shrinking import shrink as shrink

_NAMES_BY_MODULE = {
    "analysis.advice": ("Advice", "advise"),
    "analysis.differences": ("Difference", "diff"),
    "analysis.sweeps": ("Sweep", "sweep"),
    "analysis.tables": ("buffer_table", "node_table"),
    "base.errors": ("InputError", "UnknownSizeError", "UnsafePlanError"),
    "deploy.table": ("embed", "run"),
    "export.csvs": ("buffers_csv", "nodes_csv"),
    "ir.fault": ("Fault",),
    "ir.model": ("Model",),
    "packing.pack": ("pack",),
    "planning.judgement": ("Judgement",),
    "planning.loading": ("load",),
    "planning.options": ("Options",),
    "planning.planner": ("compare", "plan"),
    "planning.result": ("Plan",),
    "planning.solver": ("Progress",),
    "planning.together": ("SharedPlan",),
    "planning.verify.verifier": ("verify",),
    "runtimes.runtime": ("Footprint",),
    "transforms.result": ("Shrunk",),
    "transforms.shrinking": ("shrink",),
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:  # a type checker reads the imports above
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"memplan has no attribute {name!r}")
        return getattr(import_module(f"engine.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
