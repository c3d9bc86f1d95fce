"""The difference between two models, for a terminal or as Markdown for a pull request."""

import re
from collections.abc import Iterator, Sequence

from engine import Difference
from workbench.cli.ram_text import budget_facts, total_text
from workbench.cli.text import Fact, columns, facts_text, printable, size_text
from workbench.present.answers import changed_name, changed_parts

MOST_ROWS = 15
LONGEST_NAME = 60

Table = list[Sequence[object]]


def difference_text(difference: Difference) -> str:
    title = f"{difference.old.model.name} -> {difference.new.model.name}"
    tables = ("\n".join([columns(rows), *rest]) for rows, rest in _tables(difference))
    return "\n\n".join([facts_text(title, _facts(difference)), *tables])


def difference_markdown(difference: Difference) -> str:
    names = (_escaped(plan.model.name) for plan in (difference.old, difference.new))
    blocks = [f"### Memory: {' → '.join(names)}"]
    facts = ((label, _escaped(text)) for label, text in _facts(difference))
    lines = (f"- **{label}:** {text}" if label else f"  {text}" for label, text in facts)
    blocks.append("\n".join(lines))
    for (header, *rows), rest in _tables(difference):
        sides = ["---:" if isinstance(cell, int | _Change) else "---" for cell in rows[0]]
        cells = [header, sides, *([f"{c:,}" if isinstance(c, int) else _escaped(str(c)) for c in row] for row in rows)]
        blocks += ["\n".join(f"| {' | '.join(map(str, row))} |" for row in cells), *rest]
    return "\n\n".join(blocks)


class _Change(str):
    """A number with its sign."""


def _change(amount: int) -> _Change:
    return _Change(f"{amount:+,}" if amount else "0")


def _facts(difference: Difference) -> Iterator[Fact]:
    old, new, growth = difference.old.ram, difference.new.ram, difference.growth
    share = f", {growth / old.total:+.2%}" if growth and old.total else ""
    kernels = f", with {new.kernels} kernels" if new.kernels else ""
    yield new.name, f"from {total_text(old)} to {total_text(new)}: {_change(growth)} B{share}{kernels}"
    if (old.as_given, new.as_given) != (old.total, new.total) and not new.given_runtime:
        yield "as given", f"from {size_text(old.as_given)} to {size_text(new.as_given)}, without memplan's plans"
    if difference.max_growth is not None:
        standing = f"EXCEEDED by {difference.excess:,} B" if difference.has_grown_too_much else "kept"
        doubt = ", by what is known" if old.has_unknown_part or new.has_unknown_part else ""
        yield "growth limit", f"{size_text(difference.max_growth)}; {standing}{doubt}"
    if old.runtime != new.runtime:
        yield "caution", f"The runtimes differ, and count other parts: {old.runtime} before, {new.runtime} now."
    yield from budget_facts(difference.new)
    if old.failure:
        yield "old model", f"cannot run: {old.failure}"
    yield from (("unknown", sentence) for sentence in dict.fromkeys(old.unknown + new.unknown))


def _tables(difference: Difference) -> Iterator[tuple[Table, list[str]]]:
    """Each table that has rows, with a line on the rows that it leaves out."""
    parts = [(name, old, new, _change(new - old)) for name, old, new in changed_parts(difference)]
    tensors = [
        (_name(t.old, t.new), t.op, t.old_size, t.new_size, _change(t.growth), "yes" if t.counts else "")
        for t in difference.tensors
    ]
    operators = [
        (_name(o.old, o.new), _name(o.old_op or o.op, o.op), _change(o.scratch_growth), _change(o.persistent_growth))
        for o in difference.operators
    ]
    tables: list[Table] = [
        [("part", "old", "new", "change"), *parts],
        [("tensor", "operator", "old", "new", "change", "in the total"), *tensors],
        [("node", "operator", "scratch", "persistent"), *operators],
    ]
    if not any(o.scratch_growth or o.persistent_growth for o in difference.operators):
        tables[-1] = [row[:2] for row in tables[-1]]
    for header, *rows in tables:
        if rows:
            rest = [f"and {len(rows) - MOST_ROWS:,} more, which --json lists"] if len(rows) > MOST_ROWS else []
            yield [header, *rows[:MOST_ROWS]], rest


def _name(old: str | None, new: str | None) -> str:
    name = changed_name(old, new, _short)
    return name if old is None or new in (None, old) else f"{name} (was {_short(old)})"


def _short(name: str) -> str:
    """Names in a model differ mostly at their ends."""
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME // 3]}...{name[-2 * LONGEST_NAME // 3 + 3 :]}"


def _escaped(text: str) -> str:
    """A name from a file must not become a link, a mention, markup or another cell."""
    plain = re.sub(r"([\\`*_\[\]<>|~&$])", r"\\\1", printable(text).replace("\n", " "))
    return re.sub(r"(@|#|:(?=\S)|www)", "\\1\u200b", plain)
