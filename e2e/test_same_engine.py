"""The browser's Python, on its trimmed library, against CPython."""

import json
from urllib.parse import quote, urlencode

import pytest
from explorable.random_links import random_links

from shardwise.chapter.rooflines.schemes import QUANTITIES
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.session import Session

SHOWN = """() => Object.fromEntries([...document.querySelectorAll('[data-out]')]
    .map(element => [element.dataset.slot, [element.textContent, element.dataset.value]]))"""


def same(value, wanted):
    # The two maths libraries may differ in the last bit of a power.
    return value == wanted or float(value) == pytest.approx(float(wanted), rel=1e-13)


@pytest.mark.parametrize("states", [20, pytest.param(200, marks=pytest.mark.sweep)])
def test_random_states_give_the_same_values(open_reader, site_from, states):
    hooks = [f"{{{'text' if q.unit == 'text' else 'live'}}}`{name}`" for name, q in QUANTITIES.items()]
    reader = open_reader(site_from(" ".join(hooks)))
    page = json.loads(reader.page.locator("#sw-data").text_content())["engine"]
    floors = set()
    for link in random_links(states, seed=2026):
        reader.visit(urlencode(link, quote_via=quote))
        # A few quantities wait for the estimator, which comes after the engine.
        reader.page.wait_for_function("!document.querySelector('[data-postponed], [aria-busy=true]')")
        shown = reader.page.evaluate(SHOWN)
        expected = Session(TRAINING, page).update({"actions": [{"load": link}]})["values"]
        assert len(shown) == len(QUANTITIES)
        for slot, (text, value) in shown.items():
            wanted_text, wanted = expected[int(slot)]
            assert text == wanted_text, (page["values"][int(slot)], link)
            assert same(value, wanted), (page["values"][int(slot)], link)
        floors.add(reader.out("fsdp.floor").get_attribute("data-value"))
    assert len(floors) > states / 4
