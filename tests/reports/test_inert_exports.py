"""Users' text stays text in every export, and a config's other values stay out of it."""

import ast
import csv
import io
import json
import random
import re
import subprocess
import tokenize
import tomllib

import pytest
import yaml
from markdown_it import MarkdownIt

from shardwise import estimate
from shardwise.catalog.load import load_model
from shardwise.catalog.shape import shape_of
from shardwise.planner.importing import import_files
from shardwise.reports.export import FORMATS, export

CONFIG = {"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 1024, "num_attention_heads": 8}
CONFIG |= {"intermediate_size": 4096, "vocab_size": 32000}
PIECES = (
    "coding=unicode_escape", "coding: utf-7", "\\nraise SystemExit#", "vim: set ft=sh:", "ex:ts=1",
    "-*- x -*-", "Local Variables:", "/// script", "$(touch ran)", "`touch ran`", "; touch ran",
    "&& touch ran", "| touch ran", "> ran", "<(touch ran)", "${oc.env:HOME}", "$HOME",
    "!!python/name:os.system", "*alias", "'", '"', '"""', "\\", "#", "\n", "\r", "\x00", "\x0b", "\x0c",
    "\x1b[2J", "\x85", "\u2028", "\u2029", "\u202e", "\ud800", "chips = 1", "[layout]", "---", "```",
    "<script>", "![a](http://a.b)", "[a](b)", "www.a.b", "| a |", "=1+1", ";=1+1", "@SUM(1)", ",",
    "# For shardwise import, what these settings cannot say:", "x" * 70, " ", "é",
)  # fmt: skip
SEEDS = range(6)
CHIPS = {"maxtext": "tpu-v5p"}


def hostile(seed, place):
    """Between them, the seeds put every piece in each place."""
    draw = random.Random(f"{seed} {place}")
    pieces = [*PIECES[seed :: len(SEEDS)], *draw.sample(PIECES, 3)]
    draw.shuffle(pieces)
    return [piece + draw.choice(("", " ")) + draw.choice(PIECES) for piece in pieces]


def exported(form, seed=None):
    """With no seed, the same job with harmless text."""

    def texts(place):
        return ["plain"] if seed is None else hostile(seed, place)

    model = shape_of(load_model(CONFIG | {f"{key} loops": 2 for key in texts("keys")}))
    model |= {"name": "m" + "".join(texts("name")[:3]), "warnings": texts("warnings")}
    chip = {"base": CHIPS.get(form, "h100"), "name": "c" + "".join(texts("chip")[:3])}
    job = {"model": model, "hardware": chip, "chips": 8, "seq_len": 1024, "global_batch": 8}
    framework = {"framework": form} if form in ("megatron", "torchtitan", "maxtext", "transformers") else {}
    return export(form, [estimate(job | framework)])


def python_structure(text):
    assert tokenize.detect_encoding(io.BytesIO(text.encode()).readline)[0] == "utf-8"
    return [type(node) for node in ast.walk(ast.parse(text.encode()))]


def markdown_structure(text):
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    inline = {child.type for token in tokens for child in token.children or ()}
    return {token.type for token in tokens}, inline - {"text_special"}


def toml_structure(text):
    return {
        key: list(value) if isinstance(value, dict) else value for key, value in tomllib.loads(text).items()
    }


def yaml_structure(text):
    assert "${" not in text  # OmegaConf would look it up
    return yaml.safe_load(text)


def csv_structure(text):
    head, row = csv.reader(io.StringIO(text))
    assert not any(re.match(r'[\s"]*[=+@-]', part) for cell in row for part in cell.split(";"))
    return head, len(row)


def shell_structure(text):
    script = f'{text}\nprintf "%s\\n" "${{MODEL_ARGS[@]}}" "${{PARALLELISM_ARGS[@]}}"'
    ran = subprocess.run(["bash", "-r", "-c", script], capture_output=True, check=True)
    assert not ran.stderr
    return ran.stdout


def trace_structure(text):
    trace = json.loads(text)
    return list(trace["otherData"]), [(one["ph"], one.get("ts")) for one in trace["traceEvents"]]


STRUCTURES = {
    "trace": trace_structure,
    "job": toml_structure,
    "markdown": markdown_structure,
    "csv": csv_structure,
    "megatron": shell_structure,
    "torchtitan": python_structure,
    "maxtext": yaml_structure,
    "transformers": yaml_structure,
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", FORMATS)
def test_hostile_text_changes_no_structure(form, seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = exported(form, seed)
    assert all(character.isprintable() or character in "\n\xa0" for character in text)
    assert STRUCTURES[form](text) == STRUCTURES[form](exported(form))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", ["job", "megatron", "torchtitan", "maxtext", "transformers"])
def test_no_comment_is_a_directive_or_a_command(form, seed):
    comments = "\n".join(line for line in exported(form, seed).split("\n") if line.lstrip().startswith("#"))
    assert not re.search(r"coding[:=]|\s(vim?|ex):|-\*-|Variables:|# /// |\\n", comments)
    assert not re.search(r"[`;&|] ?touch|[$<]\(touch|> ran", comments)


@pytest.mark.parametrize("form", ["megatron", "torchtitan", "maxtext"])
def test_a_warning_cannot_pose_as_the_comment_that_import_reads(form):
    title = "x" * 40 + " # For shardwise import, what these settings cannot say:"
    model = shape_of(load_model(CONFIG)) | {"warnings": [f'{title} hardware = "a100"']}
    job = {
        "model": model,
        "hardware": CHIPS.get(form, "h100"),
        "chips": 8,
        "seq_len": 1024,
        "global_batch": 8,
    }
    text = export(form, [estimate(job | {"framework": form})])
    assert import_files([("", text.encode())]).job["hardware"] == job["hardware"]


@pytest.mark.parametrize("form", FORMATS)
def test_a_config_keeps_the_values_that_are_not_used(form):
    secret = "hf_s3cr3t"
    config = CONFIG | {
        "_name_or_path": f"https://me:{secret}@example.org/model?token={secret}",
        **dict.fromkeys(("token", "num_loops", "hidden_act_note", "transformers_version"), secret),
        "auto_map": {"AutoConfig": secret},
        "quantization_config": {"key": secret},
        "rope_scaling": {"rope_type": "linear", "factor": 2, "note": secret},
    }
    job = {
        "model": config,
        "hardware": CHIPS.get(form, "h100"),
        "chips": 8,
        "seq_len": 1024,
        "global_batch": 8,
    }
    result = estimate(job)
    assert secret not in export(form, [result]) + json.dumps(result.to_dict())
