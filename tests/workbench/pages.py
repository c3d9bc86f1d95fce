"""Reading a frame as a user reads the page, and pressing its buttons, without a browser."""

import io
import json
import re

from dash import html
from dash.development.base_component import Component

from tests.workbench.examples import final_frame


def within(tree):
    if isinstance(tree, list | tuple):
        for child in tree:
            yield from within(child)
    elif isinstance(tree, Component):
        yield tree
        yield from within(getattr(tree, "children", None))


def text_of(tree):
    if isinstance(tree, list | tuple):
        return re.sub(" +", " ", " ".join(map(text_of, tree))).strip()
    return text_of(getattr(tree, "children", None)) if isinstance(tree, Component) else str(tree or "")


def sizes_in(tree):
    """The exact bytes behind each rounded size."""
    return [int(re.sub(r"\D", "", each.title)) for each in within(tree) if getattr(each, "className", "") == "size"]


def button_in(tree, label):
    return next(each for each in within(tree) if isinstance(each, html.Button) and text_of(each) == label)


def received(state, name, content):
    return state.files.receive(name, io.BytesIO(content.encode() if isinstance(content, str) else content))


class Screen:
    def __init__(self, state, /, **query):
        self.state, self.query = state, {key: str(text) for key, text in query.items() if text}
        self.frame = final_frame(state, self.query)

    @property
    def plan(self):
        return self.state.plan(self.frame["plan"]).plan

    def part(self, name):
        return next(each for each in within(self.frame["tree"]) if getattr(each, "id", None) == name)

    def text(self, name):
        return text_of(self.part(name))

    def rows(self, name="strategy-table"):
        """By the words that each begins with."""
        lines = [row for body in within(self.part(name)) if isinstance(body, html.Tbody) for row in body.children]
        return {
            next(text_of(each) for each in within(row) if isinstance(getattr(each, "children", None), str)): row
            for row in lines
        }

    def plan_in(self, row):
        """The one that its CSV is of."""
        return self.state.plan(getattr(button_in(row, "CSV"), "data-export").split("/")[0]).plan

    def drawn(self, chart):
        return self.state.plan(self.part(chart).figure["layout"]["meta"]["plan"]).plan

    def changed(self, **changes):
        return Screen(self.state, **self.query | changes)

    def press(self, tree, label):
        return self.changed(**json.loads(getattr(button_in(tree, label), "data-set")))
