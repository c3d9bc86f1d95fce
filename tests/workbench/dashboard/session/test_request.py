from dataclasses import fields

import pytest

from engine import InputError, Options
from engine.ir.model import Sizes
from workbench.dashboard.session.errors import message_for
from workbench.dashboard.session.query import VIEW_KEYS
from workbench.dashboard.session.request import OPTION_KEYS, options_query, read_options, read_sizes, sizes_query


def test_every_option_has_a_key_of_its_own():
    assert {*OPTION_KEYS, "store", "priority", "replan"} == {field.name for field in fields(Options)}
    assert not set(OPTION_KEYS) & VIEW_KEYS


def test_options_and_sizes_survive_the_url():
    options = Options(
        strategy="max",
        align=8,
        time_limit=1.5,
        in_place=True,
        in_place_ops={"Foo": "view"},
        pools={"sram": 1024, "psram": None},
        pins={"a=b": 0, "c, d": "sram"},
        keep=("e f", "g"),
        ram=4096,
        extra_work=0.025,
        operator_bytes={"Custom": (16, 32)},
        state={"present.*": "past.*"},
    )
    sizes = Sizes({"batch.size": 0}, {"x": (1, 3), "scalar": ()}, {"found": (2, 100)})
    query = options_query(options) | sizes_query(sizes)
    assert (read_options(query), read_sizes(query)) == (options, sizes)
    assert read_options(options_query(Options(capacity=0))).capacity == 0


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"ram": "much"}, "Budget: 'much' is not a size"),
        ({"effort": "hard"}, "Effort: 'hard' is not a number"),
        ({"pins": "a"}, "Pins: 'a' is not of the form NAME=VALUE"),
        ({"pools": "a=1\na=2"}, "“Pools” a is given twice"),
        ({"shape.x": "1x-3"}, "x: '-3' is not a whole number"),
    ],
)
def test_bad_text_is_refused_by_its_label(query, cause):
    with pytest.raises(InputError) as refusal:
        read_options(query), read_sizes(query)
    assert cause in message_for(refusal.value)
