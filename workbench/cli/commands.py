"""What each command does. Each returns its exit status."""

import json
from argparse import Namespace
from dataclasses import replace

import engine
from engine import InputError, Model, Options, Plan
from engine.facade import (
    ALL_KERNELS,
    Sizes,
    about,
    check_plan,
    load_all,
    locked,
    plans_by_library,
    saving_on_stored,
    write_files,
)
from workbench.cli.options import options_of, sizes_of
from workbench.cli.outputs import plan_files, require_destinations
from workbench.cli.plan_text import plan_text, shared_text, summary_with_saving
from workbench.cli.ram_text import exit_status
from workbench.cli.sections import (
    Section,
    compiling_sections,
    libraries_section,
    plan_sections,
    sweep_section,
    table_sections,
)
from workbench.cli.text import columns, output, show
from workbench.cli.watch import watched
from workbench.present.options import flags_of

_FOR_ONE_MODEL = ("csv", "nodes_csv", "conflicts_csv", "report", "table", "explain", "step", "advise", "sweep")


def serve(arguments: Namespace) -> int:
    from workbench.dashboard.server import serving

    sizes, options = Sizes(**sizes_of(arguments)), options_of(arguments)
    serving.serve(arguments.file, sizes, options, arguments.host, arguments.port, not arguments.no_browser)
    return 0


def plan(arguments: Namespace) -> int:
    options = options_of(arguments)
    require_destinations(arguments, options.store, arguments.others)
    if arguments.sweep_max is not None and not arguments.sweep:
        raise InputError("--sweep-max has no effect without --sweep")
    if arguments.others:
        return _plan_together(arguments, options)
    # Another command must not hand out the same slots of the store between our reading it and our writing it.
    with locked(options.store):
        result, sections = _swept(arguments, options) if arguments.sweep else (_plan(arguments, options), [])
        write_files(plan_files(result, arguments))
    with watched() as watch, about(result.model.name):
        if arguments.kernels == ALL_KERNELS:
            sections.append(libraries_section(plans_by_library(result.model, options, watch.stop)))
        sections += plan_sections(result, arguments, watch)
    saving = saving_on_stored(result)
    data = summary_with_saving(result, saving) | {section.key: section.data for section in sections}
    show(arguments, data, "\n\n".join([plan_text(result, saving=saving), *(section.text for section in sections)]))
    return exit_status(result.judgement.passed)


def _plan_together(arguments: Namespace, options: Options) -> int:
    for option in _FOR_ONE_MODEL:
        if getattr(arguments, option) not in (None, False, []):
            raise InputError("applies to one model, not to several", option=option)
    if arguments.kernels == ALL_KERNELS:
        raise InputError(f"{ALL_KERNELS} applies to one model, not to several", option="kernels")
    models = load_all([arguments.file, *arguments.others], **sizes_of(arguments))
    with watched() as watch:
        shared = engine.plan(models, options, stop=watch.stop, on_progress=watch.on_progress)
    if arguments.header:
        from engine.facade import c_header

        write_files({arguments.header: c_header(shared).encode()})
    show(arguments, shared.summary(), shared_text(shared))
    return exit_status(shared.judgement.passed)


def check(arguments: Namespace) -> int:
    options = options_of(arguments)
    require_destinations(arguments, None, [arguments.plan, options.store])
    model = _load(arguments)
    result, passes_with = check_plan(model, arguments.plan, options, plan_if_none=arguments.run)
    if passes_with:
        hint = f"With {flags_of(passes_with)}, this plan passes. Check a plan with the options that it was made with."
        result = result.noting(hint)
    if result.faults and arguments.header:
        result, arguments.header = result.noting("No header is written for a plan with faults."), None
    write_files(plan_files(replace(result, options=replace(result.options, store=None)), arguments))
    saving = saving_on_stored(result)
    data, text, passed = summary_with_saving(result, saving), plan_text(result, saving=saving), result.judgement.passed
    if arguments.run:
        outcome = engine.run(result)
        data["run"] = outcome._asdict()
        text += f"\n  {'run':<12} {'passed' if outcome.passed else 'FAILED'}: {outcome.message}"
        passed = outcome.passed and passed
    for table in table_sections(result, arguments):
        data[table.key], text = table.data, f"{text}\n\n{table.text}"
    show(arguments, data, text)
    return exit_status(passed)


def embed(arguments: Namespace) -> int:
    from engine.facade import ModelOutput, NotWrittenError, smallest_plan

    options = options_of(arguments)
    model = _load(arguments)
    destination = ModelOutput(model, arguments.output, [options.store, arguments.plan])
    with watched() as watch:
        if arguments.plan:
            result = engine.verify(model, arguments.plan, options)
        else:
            result = smallest_plan(model, options, watch.stop, watch.on_progress)
        instead = compiling_sections(model, result, watch.stop) if result.ram.failure else []
    try:
        embedded = engine.embed(result, force=arguments.force)
    except NotWrittenError as refusal:
        hint = " --force writes it all the same." if refusal.remedy else ""
        result = refusal.plan.noting(f"Nothing was written.{hint}")
    else:
        result = embedded.plan
        files = destination.write(embedded.content, result.ram)
        result = result.noting(f"Wrote {' and '.join(map(str, files))}.")
    data = result.summary() | {section.key: section.data for section in instead}
    show(arguments, data, "\n\n".join([plan_text(result), *(section.text for section in instead)]))
    return exit_status(result.judgement.passed)


def diff(arguments: Namespace) -> int:
    from workbench.cli.difference_text import difference_markdown, difference_text

    if arguments.json and arguments.markdown:
        raise InputError("--json and --markdown exclude each other")
    options = options_of(arguments)
    old, new = load_all([arguments.file, arguments.new], **sizes_of(arguments))
    difference = engine.diff(old, new, options, max_growth=arguments.max_growth)
    if arguments.markdown:
        output(difference_markdown(difference))
    else:
        show(arguments, difference.summary(), difference_text(difference))
    return exit_status(difference.passed)


def patch(arguments: Namespace) -> int:
    from engine.facade import AddressTable, Patch, caller_buffers

    buffers = caller_buffers(arguments.buffer)
    result = _plan(arguments, options_of(arguments))
    with about(result.model.name):
        table = AddressTable(result, arguments.base)
        patches, warnings = table.patch(buffers, arguments.batch)
    data = {"patches": [each._asdict() for each in patches], "warnings": warnings}
    show(arguments, data, "\n".join([columns([Patch._fields, *patches]), *(f"warning: {each}" for each in warnings)]))
    return 0


def query(arguments: Namespace) -> int:
    from engine.facade import LoadedModel

    result = _plan(arguments, options_of(arguments))
    with about(result.model.name):
        loaded = LoadedModel(result, arguments.device_id, arguments.model_id)
    answer = loaded.query(arguments.kind, arguments.name)
    output(json.dumps(answer, indent=2))
    return int(answer is None)


def schema(_arguments: Namespace) -> int:
    from engine.facade import graph_schema

    output(json.dumps(graph_schema(), indent=2))
    return 0


def _load(arguments: Namespace) -> Model:
    return engine.load(arguments.file, **sizes_of(arguments))


def _plan(arguments: Namespace, options: Options) -> Plan:
    model = _load(arguments)
    with watched() as watch:
        return engine.plan(model, options, stop=watch.stop, on_progress=watch.on_progress)


def _swept(arguments: Namespace, options: Options) -> tuple[Plan, list[Section]]:
    """The sweep's own plan, unless the dimension was given a value."""
    from engine.facade import sweep_file

    sizes, dim = sizes_of(arguments), arguments.sweep
    with watched() as watch:
        watch.say(f"Planning for one value of {dim} after another. Ctrl-C keeps what is complete.")
        sweep = sweep_file(arguments.file, sizes, dim, options, watch.stop, most=arguments.sweep_max)
    if sweep.plan is None:
        raise KeyboardInterrupt
    result = _plan(arguments, options) if dim in sizes["dims"] else sweep.plan
    return result, [sweep_section(sweep, result)]
