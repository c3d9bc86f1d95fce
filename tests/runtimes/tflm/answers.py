"""What the board answers for a model with each library, and how that judges what memplan says."""

from typing import NamedTuple

from engine.formats.tflite.editor import write_file
from engine.runtimes.tflm.arena import shared_arena
from engine.runtimes.tflm.kernel import NEEDS_NDEBUG
from engine.runtimes.tflm.preparation import prepare
from tests.board import KERNELS

STEP = 16
RUNS = 2
PATIENCE = 600  # millions of instructions, which no generated model needs

# An outcome is one of these, or else the status of a model that did not run.
SOUND = "sound"
FLAWED = "flawed"  # a kernel wrote outside its buffers, or the outputs depend on junk
WRONG = "wrong"  # the outputs are the reference kernels', but not those of TensorFlow Lite's own interpreter
DIFFERS, DRIFTS = "differs", "drifts"  # from the reference kernels' outputs: in the first run, or only later

VERDICTS = ("exact", "too high", "too low", "as warned", "missed", "rightly refused", "refused but ran")
EXACT, TOO_HIGH, TOO_LOW, WARNED, MISSED, REFUSED, RAN_ANYWAY = VERDICTS

# Words of a caveat, and the outcomes that it warns of.
_WARNINGS = {
    NEEDS_NDEBUG: ["aborted"],
    "stops the program": ["aborted"],
    "zero state": [DRIFTS],
    "rounds": [DIFFERS, DRIFTS],
    "resizes an output": [WRONG],
}


class Answer(NamedTuple):
    outcome: str
    arena: int = 0  # the smallest in which it gives the same outputs as in plenty; 0 if that was not measured
    tail: int = 0


def stated_arena(files, kernels):
    return shared_arena([(prepare(file, kernels), file.offsets) for file in files])


def verdict(files, kernels, answer):
    stated = stated_arena(files, kernels)
    if stated.failure:
        return RAN_ANYWAY if answer.outcome == SOUND else REFUSED
    if answer.outcome != SOUND:
        caveats = " ".join(each for part in stated.layouts for needs in part.model.operators for each in needs.caveats)
        if not any(words in caveats and answer.outcome in outcomes for words, outcomes in _WARNINGS.items()):
            return MISSED
        if not answer.arena:
            return WARNED
    if stated.total < answer.arena or stated.tail < answer.tail:  # where start-up decides, the total hides the tail
        return TOO_LOW
    if (stated.total, stated.tail) != answer[1:]:
        return TOO_HIGH
    return EXACT if answer.outcome == SOUND else WARNED


def ask(board, cases, is_wrong=None):
    """For each case, which is a list of the files that share an arena, an answer for each library.

    `is_wrong` is given a file and the bytes of its first outputs with the reference kernels.
    """
    contents = [[write_file(file) for file in files] for files in cases]
    reports = {kernels: _run(board, kernels, contents, [0] * len(cases), guards=True) for kernels in KERNELS}
    expected = [report.get("outputs") if _is_clean(report) else None for report in reports["reference"]]
    wrong = [
        is_wrong and outputs and "bytes" in report and is_wrong(files[0], bytes.fromhex(report["bytes"][0]))
        for files, outputs, report in zip(cases, expected, reports["reference"], strict=True)
    ]
    columns = []
    for kernels in KERNELS:
        outcomes = list(map(_outcome, reports[kernels], expected, wrong))
        measured = [index for index, outcome in enumerate(outcomes) if outcome in (SOUND, DIFFERS, DRIFTS)]
        guesses = {index: stated_arena(cases[index], kernels).total for index in measured}
        smallest = _smallest_arenas(board, kernels, contents, reports[kernels], guesses)
        columns.append([Answer(outcome, *smallest.get(index, ())) for index, outcome in enumerate(outcomes)])
    return list(zip(*columns, strict=True))


def _is_clean(report):
    return report["status"] == "ran" and not report["flaw"]


def _outcome(report, expected, is_wrong):
    if not _is_clean(report):
        return FLAWED if report["status"] == "ran" else report["status"]
    if expected and report["outputs"] != expected:
        return DIFFERS if report["outputs"][0] != expected[0] else DRIFTS
    return WRONG if is_wrong else SOUND


def _run(board, kernels, contents, arenas, guards=False):
    """The guarded program takes one model for an arena, and the others go to the plain one."""
    alone = [index for index, models in enumerate(contents) if len(models) == 1 and board.has_guards(kernels)]
    models, sizes = [contents[index][0] for index in alone], [arenas[index] for index in alone]
    dumps = guards and kernels == "reference"
    reports = dict(zip(alone, board.run_each(kernels, models, sizes, RUNS, guards, dumps, PATIENCE), strict=True))
    return [
        reports.get(index) or board.report(kernels, *models, arena=arenas[index], runs=RUNS)
        for index, models in enumerate(contents)
    ]


def _smallest_arenas(board, kernels, contents, in_plenty, guesses):
    """By case, the arena and its tail. A guess only saves time: the search goes on until it has both sides."""
    tries, too_small, enough, reach = dict(guesses), {}, {}, STEP
    while tries:
        reports = _run(board, kernels, [contents[index] for index in tries], list(tries.values()))
        for (index, size), report in zip(list(tries.items()), reports, strict=True):
            if report.get("outputs") == in_plenty[index]["outputs"]:
                enough[index] = size, report["tail"]
            else:
                too_small[index] = size
            if index not in enough:
                tries[index] = size + reach
            elif index not in too_small:
                tries[index] = max(size - reach, STEP)
            elif gap := (enough[index][0] - too_small[index]) // (2 * STEP):
                tries[index] = too_small[index] + gap * STEP
            else:
                del tries[index]
        reach *= 2
    return enough
