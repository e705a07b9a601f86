"""The names that users' links, pages and programs depend on. Run it to record them in names.json."""

import json
import re
from pathlib import Path

import shardwise
from shardwise.chapter.figures.registry import FIGURES
from shardwise.chapter.rooflines.schemes import QUANTITIES
from shardwise.explorable.declaration import scope_of
from shardwise.explorable.expression import FUNCTIONS
from shardwise.explorable.units import UNITS
from shardwise.reports.export import FORMATS
from shardwise_site.hooks.registry import blocks_of, roles_of
from shardwise_site.markdown.content import read_page_sources
from shardwise_site.markdown.render import render_page
from shardwise_site.paths import CHAPTER
from shardwise_site.training import training_site

RECORD = Path(__file__).with_name("names.json")
JOB = {"model": "llama-3-8b", "hardware": "h100", "chips": 8, "seq_len": 4096, "global_batch": 32}


def keys_of(value, path=""):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, path)}
    if isinstance(value, dict):
        return {
            key for name, item in value.items() for key in {path + name, *keys_of(item, f"{path}{name}.")}
        }
    return set()


def public_names():
    names = {
        "library": shardwise.__all__,
        "hooks": [*roles_of(training_site()), *blocks_of(training_site())],
        "functions": FUNCTIONS,
        "units": UNITS,
        "quantities": QUANTITIES,
        "figures": FIGURES,
        "exports": FORMATS,
        "model keys": keys_of(shardwise.count_model("deepseek-v3")),
        "estimate keys": keys_of(shardwise.estimate(JOB).to_dict()),
        "plan keys": shardwise.plan(JOB).to_dict(),
    }
    for source in read_page_sources(CHAPTER, training_site):
        states = scope_of(source.engine, source.declared).states
        variables = states[""].variables.values()
        names[f"{source.name}.html variables"] = [
            *(variable.name for variable in variables),
            *(f"{variable.name}={choice}" for variable in variables for choice in variable.choices),
        ]
        names[f"{source.name}.html cases"] = filter(None, states)
        page = render_page(source)
        moved = re.findall(r'class="anchor" id="(.*?)"', "".join(page.sections))
        names[f"{source.name}.html sections"] = [*(heading.id for heading in page.headings), *moved]
    return {kind: sorted(listed) for kind, listed in names.items()}


if __name__ == "__main__":
    # A name that has gone stays in the record, so that the test goes on failing.
    record = json.loads(RECORD.read_bytes())
    for kind, listed in public_names().items():
        record[kind] = sorted({*record.get(kind, ()), *listed})
    lines = [f"  {json.dumps(kind)}: {json.dumps(listed)}" for kind, listed in record.items() if listed]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
