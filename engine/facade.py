"""What the front ends may see beside the public API. None of it is promised to other programs.

Each name is loaded when it is first used. To add one, import it below.
"""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from engine.base.lazy import lazy_names

if TYPE_CHECKING:
    from engine.analysis.advice import integer_io_advice
    from engine.analysis.alternatives import best_of, common_bound, other_spaces
    from engine.analysis.beside import compared_with, load_beside, shared_with
    from engine.analysis.compiling import (
        compiled_instead,
        kernels_for_library,
        library_for_kernels,
        may_compile,
        memory_to_compile,
        preferred_among,
        preferred_code,
    )
    from engine.analysis.differences import OperatorChange, TensorChange
    from engine.analysis.dimensions import context_dimension, free_dimensions
    from engine.analysis.excerpt import Excerpt, Filter
    from engine.analysis.explain import Alive, Explainer, Explanation, explain, fullest_arena
    from engine.analysis.folders import models_in, results_of
    from engine.analysis.integer_io import end_bytes, notable_end_bytes
    from engine.analysis.integer_shrinking import shrunk_with_integer_io
    from engine.analysis.ram import costliest_nodes
    from engine.analysis.safety import check_plan, safety_of
    from engine.analysis.saving import Saving, saving_on_stored, savings_among
    from engine.analysis.shrinking import is_shrinkable, may_shrink_to_fit, memory_to_shrink, shrinking_gain
    from engine.analysis.space_index import Area, SpaceIndex
    from engine.analysis.standing import Ranking, bound_of, is_ranked_by_ram, packed_size, why_unused
    from engine.analysis.state import suggested_state
    from engine.analysis.sweeps import WITHOUT_BUDGET, sweep_file
    from engine.analysis.usage import Rectangles, Usage, covered, offsets_of, runs, usage_of
    from engine.analysis.ways import Costs, Offer, Way, is_long_work, obstacle, recommended
    from engine.base.arrays import UNSET, Ints
    from engine.base.errors import VerdictError, about, suggestion
    from engine.base.files import locked, write_files
    from engine.base.limits import MAX_MODEL_FILE_BYTES, MAX_RUN_BYTES
    from engine.base.processes import temporary_folder
    from engine.base.units import exact_size, format_size
    from engine.base.values import byte_count, length, named, shape, whole_number
    from engine.codegen.compiler import calling_lines, code_for
    from engine.codegen.subject import usable_name
    from engine.deploy.results import NotWrittenError
    from engine.deploy.table import embedding_objection, require_passing
    from engine.export.compiled_files import CodeOutput
    from engine.export.csvs import records_csv, to_csv
    from engine.export.header import c_header, header_objection
    from engine.export.loader.addresses import AddressTable, Patch, caller_buffers
    from engine.export.loader.parts import LoadedModel
    from engine.export.loader.table import LOADER_TABLES, loader_table
    from engine.export.loader.variables import store_json
    from engine.export.model_files import ModelOutput, model_files, require_writable
    from engine.formats.esphome import Manifest
    from engine.formats.graph_json import schema as graph_schema
    from engine.formats.table import FORMATS, read_model_file
    from engine.ir.ends import Ends
    from engine.ir.model import Sizes
    from engine.ir.program import is_arena
    from engine.ir.source import Source
    from engine.ir.spaces import MAIN
    from engine.ir.target import TARGETS
    from engine.packing.own.formula import FIGURES, PRIORITY_EXAMPLES, is_priority, priority_text
    from engine.packing.problem import Blocks
    from engine.packing.table import STRATEGIES, strategy_names, strategy_summary
    from engine.planning.as_given import faults_in_file, judged_as_it_is
    from engine.planning.comparing import NO_OFFSETS
    from engine.planning.judgement import beside_a_fit, of_a_rewrite
    from engine.planning.loading import dims_of, load_all, shapes_of
    from engine.planning.manifests import ESPHOME_KERNELS, as_esphome_runs_it, has_manifest, manifest_in, with_manifest
    from engine.planning.option_parts import ALL_KERNELS, BEST, Budgets, Search, Shrinking
    from engine.planning.planner import may_be_aimed, plans_by_library, smallest_plan, with_budgets
    from engine.planning.result import PlanOrigin
    from engine.planning.stored_offsets import has_stored_plan, planning_freely
    from engine.runtimes.runtime import Runtime
    from engine.runtimes.setup import Setup
    from engine.runtimes.table import COMPILED, RUNTIMES, runtime_class, runtime_for, runtime_options, runtimes_of
    from engine.transforms.result import CutRegion, Origin, ShrinkChoice, ShrinkProgress
else:
    __getattr__, __dir__ = lazy_names(__name__, __file__)
