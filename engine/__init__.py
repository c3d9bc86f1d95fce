"""Static memory planning for neural networks. The names below are the public API; submodules are internal.

Each is loaded when it is first used, so that a program pays only for what it calls.
"""

from typing import TYPE_CHECKING

from engine.base.lazy import lazy_names

if TYPE_CHECKING:
    from engine.analysis.advice import Advice as Advice
    from engine.analysis.advice import advise as advise
    from engine.analysis.differences import Difference as Difference
    from engine.analysis.differences import diff as diff
    from engine.analysis.folders import Standings as Standings
    from engine.analysis.folders import compare_folder as compare_folder
    from engine.analysis.sweeps import Sweep as Sweep
    from engine.analysis.sweeps import sweep as sweep
    from engine.analysis.tables import buffer_table as buffer_table
    from engine.analysis.tables import node_table as node_table
    from engine.base.errors import InputError as InputError
    from engine.base.errors import StrategyError as StrategyError
    from engine.base.errors import UnknownSizeError as UnknownSizeError
    from engine.base.errors import UnsafePlanError as UnsafePlanError
    from engine.codegen.compiler import Compiled as Compiled
    from engine.codegen.compiler import compile as compile
    from engine.deploy.table import embed as embed
    from engine.deploy.table import run as run
    from engine.export.csvs import buffers_csv as buffers_csv
    from engine.export.csvs import conflicts_csv as conflicts_csv
    from engine.export.csvs import nodes_csv as nodes_csv
    from engine.ir.fault import Fault as Fault
    from engine.ir.model import Model as Model
    from engine.packing.own.problem import Problem as Problem
    from engine.packing.pack import pack as pack
    from engine.planning.comparing import compare as compare
    from engine.planning.judgement import Judgement as Judgement
    from engine.planning.loading import load as load
    from engine.planning.options import Options as Options
    from engine.planning.planner import plan as plan
    from engine.planning.result import Plan as Plan
    from engine.planning.solver import Progress as Progress
    from engine.planning.together import SharedPlan as SharedPlan
    from engine.planning.verify.verifier import verify as verify
    from engine.runtimes.runtime import Footprint as Footprint
    from engine.transforms.result import Shrunk as Shrunk
    from engine.transforms.shrinking import shrink as shrink
else:
    __getattr__, __dir__ = lazy_names("memplan", __file__)
