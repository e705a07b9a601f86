"""The answers that the build stores for a reader's first changes."""

import base64
import gzip
import json
import random
import re
from itertools import product

import pytest

from shardwise.catalog.hardware_presets import HARDWARE_NAMES
from shardwise.catalog.model_presets import MODELS
from shardwise.chapter.subject import TRAINING
from shardwise.chapter.variables import VARIABLES
from shardwise.explorable.session import Session
from shardwise.explorable.units import exact
from shardwise_site.output.assets import Assets
from shardwise_site.output.builder import read_pages
from shardwise_site.output.shell import Site, page_html
from shardwise_site.paths import CHAPTER
from shardwise_site.training import training_site

COSTS = """---
variables:
  price: {default: 2, min: 1, max: 9}
  tier: {default: spot, choices: {spot: Spot, held: Held}}
---
At {slider}`price` on {slider}`tier`, {scenario}`Dear <price=9 tier=held>`, it is
{live}`price * (10 if tier == 'spot' else 30)`.
"""


def stored(page, runtime, pages=1, shell="hosted"):
    """The page's manifest, and each control's file."""
    site = Site([page] * pages, runtime, Assets())
    manifest = json.loads(re.search(r'id="sw-data">(.*?)</script>', page_html(page, site, shell))[1])

    def read(scripts):
        texts = (site.assets.files[script["url"]].decode() for script in scripts)
        pieces = (base64.b64decode(re.search(r'json":"(.*?)"', text)[1]) for text in texts)
        return json.loads(gzip.decompress(b"".join(pieces)))

    listed = manifest["firstAnswers"] or {"scripts": {}}
    files = {name: read(scripts) for name, scripts in listed["scripts"].items()}
    for file in files.values():
        file["pairs"] = [answer for some in file["further"].values() for answer in read(some)["answers"]]
    return manifest, files


def settings_in(file):
    return {answer["change"][0][1] for answer in file["answers"]}


def stops_of(name):
    return set(map(exact, VARIABLES[name].stops))


@pytest.fixture(scope="module")
def chapter():
    return read_pages(CHAPTER, training_site)[0]


def test_every_answer_of_the_chapter_is_what_a_new_session_gives(chapter, runtime):
    manifest, files = stored(chapter, runtime)
    assert settings_in(files["model"]) == set(MODELS)
    assert settings_in(files["hardware"]) == set(HARDWARE_NAMES)
    assert settings_in(files["numbers"]) == {"spec", "measured"}
    assert settings_in(files["B"]) == stops_of("B")
    assert settings_in(files["DP"]) == stops_of("DP")
    models, chips = set(MODELS) - {"llama-3-70b"}, set(HARDWARE_NAMES) - {"tpu-v5p"}
    batches = stops_of("B") - {"2000000"}
    pairs = {
        tuple(text for _, text in answer["change"]) for file in files.values() for answer in file["pairs"]
    }
    assert pairs >= {*product(models, chips), *product(models | chips, batches)}
    page, draw = manifest["engine"], random.Random(1)
    for file in files.values():
        defaults = file["defaults"]
        assert defaults["values"] and defaults["wide"]
        opening = page | {"values": [page["values"][int(slot)] for slot in defaults["values"]]}
        for answer in file["answers"] + draw.sample(file["pairs"], min(60, len(file["pairs"]))):
            session, entries = Session(TRAINING, opening), answer["change"]
            asked = {"figures": [int(slot) for slot in defaults["wide"]]}
            reply = json.loads(json.dumps(session.update({"actions": [{"set": entries}], **asked})))
            narrow = session.update({**asked, "layout": "narrow"})["figures"]
            whole = {part: defaults[part] | answer[part] for part in defaults}
            assert list(whole["values"].values()) == [
                reply["values"][str(at)] for at in range(len(reply["values"]))
            ]
            assert (whole["controls"], whole["wide"]) == (reply["controls"], reply["figures"])
            assert list(whole["narrow"].values()) == list(narrow.values())
            assert all(answer[key] == reply[key] for key in ("link", "canReset", "remarks"))


def test_an_authors_variables_and_buttons_are_answered(notes, runtime):
    [page] = read_pages(
        notes(
            {
                "a.md": "---\nbar: none\n---\n# Costs",
                "b.md": COSTS,
                "c.md": "Later {live}`price + 1` {slider}`T`",
            }
        ),
        training_site,
    )
    manifest, files = stored(page, runtime)
    assert manifest["firstAnswers"]["sections"] == 2
    assert "T" not in files
    [slot] = files["price"]["defaults"]["values"]
    costs = {
        json.dumps(answer["change"]): answer["values"].get(slot, ["", "20"])[1]
        for answer in files["price"]["answers"] + files["tier"]["answers"] + files["tier"]["pairs"]
    }
    assert costs['[["price", "4"]]'] == "40"
    assert costs['[["tier", "held"]]'] == "60"
    assert costs['[["price", "9"], ["tier", "held"]]'] == "270"
    assert costs['[["tier", "held"], ["price", "3"]]'] == "90"


def test_a_site_of_many_pages_keeps_the_stops_nearest_the_defaults(chapter, runtime):
    _, files = stored(chapter, runtime, pages=240)
    assert {"1500000", "2000000", "2500000"} < settings_in(files["B"]) < stops_of("B")


def test_a_page_with_nothing_live_and_the_offline_file_store_nothing(notes, chapter, runtime):
    [page] = read_pages(notes({"a.md": "Only words."}), training_site)
    assert stored(page, runtime)[0]["firstAnswers"] is None
    assert stored(chapter, runtime, shell="offline-page")[0]["firstAnswers"] is None
