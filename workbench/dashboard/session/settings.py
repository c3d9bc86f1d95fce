"""What each key of a query belongs to. A setting ends with its subject.

assets/app-state.js applies this table to every change of the URL, whichever control makes it.
"""

from engine import Model, Options
from engine.facade import PlanOrigin, has_manifest, runtime_class, runtimes_of, with_manifest
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.request import PLAN_FILE, options_query, origin_in
from workbench.present.options import RUNTIME_OPTIONS

# A subject is named by the key that chooses it.
MODEL, RUNTIME, LIBRARY, RELEASE, SHRUNK = "file", "runtime", "kernels", "release", "shrunk"

_OF_THE_USER = ("page", "ram", "capacity", "extra_work", "strategy", "priorities", "effort", "time_limit", "seed")
_OF_THE_STEPS = (PLAN_FILE, "plans", "space", "batch", "subgraph", "buffer", "step", "steps", "bytes")

# By key, the subjects whose change ends it. Every other key belongs to the model.
SUBJECTS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_OF_THE_USER, ()),
    **dict.fromkeys(RUNTIME_OPTIONS, (MODEL, RUNTIME)),
    **dict.fromkeys(_OF_THE_STEPS, (MODEL, RUNTIME, SHRUNK)),
    # The firmware is the same for the next model.
    "kernels": (RUNTIME,),
    RELEASE: (RUNTIME, LIBRARY),
    **dict.fromkeys(("accept", "operator_bytes", "pick"), (MODEL, RUNTIME, LIBRARY)),
    "measured_ram": (MODEL, RUNTIME, LIBRARY, RELEASE),
    # These two values name no strategy, but a plan of one model.
    **{f"strategy={origin}": (MODEL, RUNTIME) for origin in (PlanOrigin.STORED, PlanOrigin.SUPPLIED)},
}


def applicable(model: Model, request: Query, *, wants_other_plan: bool = False) -> dict[str, str]:
    """What the request means for this model. What outlasts a model lies idle while one is open that has no use for it.

    `wants_other_plan` is whether the strategy was chosen for this very model.
    """
    own, runtime = dict(request), request.get(RUNTIME)
    runtime = runtime if runtime in runtimes_of(model.format) else None
    kind, given = runtime_class(model.format, runtime), from_manifest(model, runtime)
    if not kind.libraries:
        own = {key: text for key, text in own.items() if key not in (LIBRARY, RELEASE)}
    elif RELEASE in own and LIBRARY not in own:  # a manifest changes the library without a change of the URL
        is_of_some = any(own[RELEASE] in kind.releases(name) for name in kind.libraries)
        if is_of_some and own[RELEASE] not in kind.releases(given.get(LIBRARY)):
            del own[RELEASE]
    needs_own_plan = model.overlaps_on_purpose and not kind.makes_schedule
    if needs_own_plan and origin_in(own) is PlanOrigin.MADE and not ("strategy" in own and wants_other_plan):
        own["strategy"] = PlanOrigin.STORED  # it can run with no other plan
    return given | own


def from_manifest(model: Model, runtime: str | None = None) -> dict[str, str]:
    """They are not in the URL, so they go with the model. The budget holds however the model runs."""
    if not has_manifest(model):
        return {}
    budget = {"ram": str(with_manifest(model, Options())[1].ram)}
    return options_query(with_manifest(model, Options(runtime=runtime))[1]) | budget
