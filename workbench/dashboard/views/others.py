"""And with other models? A second one to compare with, or several that take turns in one arena."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from dash import html
from dash.development.base_component import Component

from engine import Difference, InputError, Plan, SharedPlan
from engine.facade import (
    OperatorChange,
    TensorChange,
    compared_with,
    dims_of,
    embedding_objection,
    exact_size,
    format_size,
    load_beside,
    runtime_for,
    shared_with,
)
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.errors import message_for
from workbench.dashboard.session.files import samples
from workbench.dashboard.session.jobs import Job
from workbench.dashboard.session.request import lines, read_field
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views import ram
from workbench.dashboard.views.budget import verdict
from workbench.dashboard.views.widgets import (
    Child,
    action,
    answer,
    banner,
    card,
    choices,
    data,
    download,
    empty,
    job_status,
    lines_field,
    select,
    slot,
    table,
    upload,
)
from workbench.present.answers import changed_name, changed_parts
from workbench.present.wording import counted, percent, shortened

Beside = tuple[Difference | SharedPlan, list[CurrentPlan]]

_LISTED = 40
_MODES = {"": "Compare", "on": "Share one arena"}
_DIMS_LABEL = "Dimensions that only the other models have"


def page(visit: Visit, scene: Scene) -> Component:
    tokens = [token for token in visit.page.others.split(",") if token]
    first, *rest = _answers(visit, scene, tokens)
    parts = [
        slot("others-answer", first),
        slot("others", _chooser(visit, tokens)),
        slot("others-details", rest, "stack"),
    ]
    return html.Div(parts, className="stack", **data(drop="others"))


def _answers(visit: Visit, scene: Scene, tokens: list[str]) -> list[Child]:
    if not tokens:
        hint = "See what a new version changes, or what several models need when they take turns in one arena."
        return [answer("plain", f"Add another model beside {scene.plan.model.name}", hint)]
    if not visit.is_plan_final:
        return [empty("This waits for the search to end.")]
    is_shared, plan = bool(visit.page.together), scene.plan
    tokens = tokens if is_shared else tokens[-1:]
    try:
        key = "others", scene.current.id, tuple(map(visit.state.version, tokens)), is_shared, visit.page.other_dims
    except InputError as error:
        return [banner("bad", message_for(error))]
    try:
        dims = read_field("Dimensions", dims_of, lines(visit.page.other_dims))
    except InputError as error:
        visit.messages["other_dims"] = message_for(error)
        return [empty("This waits for the dimensions below.")]
    work = partial(_work, visit.state, tokens, dims, is_shared)
    outcome = visit.outcome("others/computed", key, partial(work, _unmeasured(plan)))
    if plan.options.measure and outcome.result and not outcome.is_cancelled:  # which tells what measuring takes
        computed = outcome.result[0]
        plans = computed.plans if isinstance(computed, SharedPlan) else [computed.new]
        memory = max(each.ram.total for each in plans)
        outcome = visit.outcome("others/measured", (key, "measured"), partial(work, plan), memory)
    if isinstance(outcome.error, InputError) and outcome.error.option == "dims":
        visit.messages["other_dims"] = message_for(outcome.error)
    if outcome.result is None or outcome.is_cancelled:
        return [job_status("others", outcome, held="This measures each model.")]
    result, members = outcome.result
    scene.current.answers["others"] = result
    return findings(result, [visit.state.publish(member) for member in members])


def findings(result: Difference | SharedPlan, members: Sequence[CurrentPlan] = ()) -> list[Child]:
    """`members` are the plans of a set, for downloading."""
    return _sharing(result, members) if isinstance(result, SharedPlan) else _difference(result)


def _unmeasured(plan: Plan) -> Plan:
    if not plan.options.measure:
        return plan
    options = replace(plan.options, measure=False)
    return replace(plan, options=options, runtime=runtime_for(plan.model, options.setup))


def _work(
    state: ServerState,
    tokens: Sequence[str],
    dims: Mapping[str, int | str],
    is_shared: bool,
    plan: Plan,
    job: Job[Beside],
) -> Beside:
    job.doing = f"Planning {', '.join(map(state.files.name_of, tokens))}"
    models = [load_beside(plan.model, state.source(token), dims) for token in tokens]
    if not is_shared:
        return compared_with(plan, models[0], job.stop), []
    shared = shared_with(plan, models, job.stop)
    return shared, [CurrentPlan.of(member) for member in shared.plans]


def _chooser(visit: Visit, tokens: list[str]) -> Component:
    def chip(place: int, token: str) -> Component:
        name = shortened(visit.state.files.name_of(token) or "an expired upload", 40)
        return action(f"{name}  ×", {"others": ",".join(tokens[:place] + tokens[place + 1 :])}, title="Remove it")

    options = {visit.page.others: "Choose…"} | {",".join([*tokens, name]): name for name in samples()}
    tools = [
        select("Add a sample", "others", options, visit.page.others),
        upload("Add a model…", "others", "button primary"),
    ]
    if not tokens:
        return card("Other models", about="Choose one, or drop it on this page.", tools=tools)
    row = [choices("What to do", "together", _MODES, visit.page.together), *map(chip, range(len(tokens)), tokens)]
    field = html.Div(lines_field(_DIMS_LABEL, "other_dims", visit.page.other_dims, "batch=1"), className="fields whole")
    dims = html.Details(
        [html.Summary("Their dimensions", className="about"), field],
        className="folds",
        open=bool(visit.page.other_dims),
    )
    about = "The last one is compared with the open model." if len(tokens) > 1 and not visit.page.together else None
    return card("Other models", html.Div(row, className="tools"), dims, about=about, tools=tools)


def _signed(count: int) -> str:
    return f"{count:+,}" if count else ""


def _bars(plans: Sequence[Plan], last_title: str, last_cells: Sequence[str]) -> Component:
    longest = max(plan.ram.total for plan in plans)
    rows = [
        [
            shortened(plan.model.name, 40),
            ram.bar(plan.ram, plan.options.ram, longest),
            f"{plan.ram.qualifier}{plan.ram.total:,}",
            cell,
        ]
        for plan, cell in zip(plans, last_cells, strict=True)
    ]
    return html.Div(table(["Model", "", "Alone, bytes", last_title], rows, numbers=(2, 3)), className="bars")


def _sharing(shared: SharedPlan, members: Sequence[CurrentPlan]) -> list[Child]:
    whole = shared.ram
    about = "They take turns: a run destroys the others’ inputs and outputs, but not their variables."
    paste = ram.declaration(whole) if whole.is_one_array and not whole.failure else None
    holds = html.P(
        "This holds with each model’s plan embedded, as in the downloads below, loaded in this order.",
        className="about",
    )
    together = card(
        f"{counted(len(shared.plans), 'model')} together: {whole.qualifier}{exact_size(whole.total)}",
        ram.bar(whole, shared.options.ram),
        ram.part_list(whole),
        paste and html.Div([paste, holds], className="firmware"),
        about=about,
    )
    each = _bars(shared.plans, "Adds, bytes", [f"{adds:,}" for adds in shared.adds])
    buttons = [
        download(f"Download {shortened(member.plan.model.name, 30)}", f"{member.id}/model")
        for member in members
        if whole.is_one_array and not embedding_objection(member.plan)
    ]
    adds = "“Adds” is how much smaller the whole would be without that model."
    return [
        verdict(shared.judgement, subject="As a set"),
        together,
        card("Each model", each, html.Div(buttons, className="tools"), about=adds),
    ]


def _difference(difference: Difference) -> list[Child]:
    old, new, growth = difference.old, difference.new, difference.growth
    change = f"{exact_size(abs(growth))} {'more' if growth > 0 else 'less'} than" if growth else "as much as"
    share = (
        f"That is {percent(abs(growth) / old.ram.total)} {'more' if growth > 0 else 'less'}."
        if growth and old.ram.total
        else ""
    )
    said = answer("plain", f"{new.model.name} needs {change} {old.model.name}", share)
    is_judged = new.judgement.outcome != "no budget"
    parts = [[name, f"{a:,}", f"{b:,}", _signed(b - a)] for name, a, b in changed_parts(difference)]
    totals = card(
        "The RAM of each",
        _bars([old, new], "As the file is", [_as_it_is(plan) for plan in (old, new)]),
        table(["Part", "Open model", "Other model", "Change"], parts, numbers=(1, 2, 3)),
    )
    tensor_columns = ["Tensor", "Operator", "Open model", "Other model", "Change", ""]
    return [
        html.Div([said, verdict(new.judgement, subject=new.model.name) if is_judged else None], className="stack"),
        totals,
        _changes("tensor", tensor_columns, list(map(_tensor_row, difference.tensors))),
        _changes(
            "operator", ["Node", "Operator", "Scratch", "Persistent"], list(map(_operator_row, difference.operators))
        ),
    ]


def _as_it_is(plan: Plan) -> str:
    return ", ".join(
        filter(None, (f"{plan.ram.total if plan.ram.given_runtime else plan.ram.as_given:,}", plan.judgement.phrase))
    )


def _changes(noun: str, header: list[str], rows: list[list[Child]]) -> Component | None:
    about = f"The first {_LISTED}; memplan diff --json lists them all." if len(rows) > _LISTED else None
    return (
        card(f"{counted(len(rows), noun)} changed", table(header, rows[:_LISTED], (2, 3, 4)), about=about)
        if rows
        else None
    )


def _names(old: str | None, new: str | None) -> Component:
    label = changed_name(old, new, partial(shortened, length=48))
    return html.Span(label, title=" → ".join(dict.fromkeys(filter(None, (old, new)))))


def _tensor_row(change: TensorChange) -> list[Child]:
    sizes = format_size(change.old_size), format_size(change.new_size), _signed(change.growth)
    return [
        _names(change.old, change.new),
        change.op,
        *sizes,
        "part of the RAM figure" if change.counts else "does not affect it",
    ]


def _operator_row(change: OperatorChange) -> list[Child]:
    op = " → ".join(dict.fromkeys(filter(None, (change.old_op, change.op))))
    return [_names(change.old, change.new), op, _signed(change.scratch_growth), _signed(change.persistent_growth)]
