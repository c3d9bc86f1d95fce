"""Reading a frame without a browser."""

import io
import time

from dash.development.base_component import Component

from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.frame import frame


def parts(tree):
    """Every component and text, parents first."""
    if isinstance(tree, list | tuple):
        for child in tree:
            yield from parts(child)
    elif tree is not None:
        yield tree
        if isinstance(tree, Component):
            yield from parts(getattr(tree, "children", None))


def text_of(tree):
    return " ".join(part for part in parts(tree) if isinstance(part, str))


def uploaded(state, name, content):
    return state.files.receive(name, io.BytesIO(content))


class Shown:
    """The page for a query, by default once its jobs have ended."""

    def __init__(self, state, query, tab="tab", until=lambda drawn: not drawn["isWaiting"]):
        while not until(drawn := frame(Visit(state, tab, query))):
            time.sleep(0.01)
        self.drawn, self.parts = drawn, list(parts(drawn["tree"]))
        self.plan = drawn["plan"] and state.plan(drawn["plan"]).plan

    def part(self, name):
        return next(part for part in self.parts if getattr(part, "id", None) == name)

    def text(self, name):
        return text_of(self.part(name))

    @property
    def controls(self):
        return {part.name: part for part in self.parts if getattr(part, "name", None)}

    @property
    def messages(self):
        """By the key of the control that each stands at."""
        refused = [part.children for part in self.parts if getattr(part, "className", None) == "refused"]
        return {
            next(part.name for part in parts(field) if getattr(part, "name", None)): text_of(message)
            for field, message in refused
        }
