import ast
import csv
import io
import re
import subprocess
import tomllib
from dataclasses import replace

import pytest
import yaml
from markdown_it import MarkdownIt
from planner.sample_jobs import TINY, job, run

from shardwise.catalog.model_presets import MODELS
from shardwise.errors import InputError
from shardwise.planner.estimate import estimate
from shardwise.reports.export import FORMATS, export
from shardwise_site.cli import main

AWKWARD_NAMES = [
    "a $(touch made) `touch made` $HOME",
    "it's \"quoted\" \\ '; touch made; '",
    "two\ntouch made\r\nlines\u2028and\x85more\x7f",
    "<b>x</b> *y* _z_ [a](b) ![c](d) | ~~e~~ &amp; ```",
    "coding: utf-7 ${oc.env:HOME} # x: [1",
    "模型 🙂 www.example.com http://example.com",
]


def named(name):
    """Past the loader, which would tidy the names."""
    loaded = run(TINY, chips=8).job
    model, hardware = replace(loaded.model, name=name), replace(loaded.hardware, name=name)
    return estimate(replace(loaded, model=model, hardware=hardware))


def flat(name):
    return " ".join(name.replace("\x7f", " ").split())


def title(name):
    return f"{flat(name)} on 8 × {flat(name)}"


def reloaded(text, tmp_path):
    (tmp_path / "job.toml").write_text(text, encoding="utf-8")
    return estimate(tmp_path / "job.toml")


def rows(*estimates):
    return list(csv.DictReader(io.StringIO(export("csv", estimates))))


@pytest.mark.parametrize("preset", MODELS)
def test_a_job_file_gives_back_the_estimate_for_a_custom_model_and_chip(preset, tmp_path):
    custom = replace(MODELS[preset], name="Mine", vocab=50_257)
    chip = {"base": "h100", "C": 1.1e15 / 3, "HBM": 96e9, "domain": 16, "name": "My chip"}
    first = estimate({**job(custom, chip, pp=2), "tokens": 15e12, "price_per_chip_hour": 0})
    again = reloaded(export("job", [first]), tmp_path)
    assert (again.job.model, again.job.hardware) == (custom, first.job.hardware)
    assert (again.layout, again.time, again.memory) == (first.layout, first.time, first.memory)
    assert (again.days, again.cost, again.defaulted) == (first.days, 0, ())


def test_a_job_file_names_presets_and_takes_the_first_layout():
    written = tomllib.loads(export("job", [run(tp=8), run(tp=4)]))
    assert (written["model"], written["hardware"], written["layout"]["tp"]) == ("llama-3-70b", "h100", 8)


def test_markdown_lists_every_layout_and_holds_the_job(tmp_path):
    ranked = [run(tp=8, pp=4), run(tp=4, cp=2), run(tp=1)]
    text = export("markdown", ranked)
    head, _, *listed = text.split("## Layouts compared\n\n")[1].split("\n\n")[0].splitlines()
    columns = dict(zip(head.split("|"), zip(*(row.split("|") for row in listed), strict=True), strict=False))
    assert columns[" `tp` "] == (" 8 ", " 4 ", " 1 ")
    assert columns[" `cp` "] == (" 1 ", " 2 ", " 1 ")
    assert columns[" fits "][2] == " no "
    assert reloaded(re.search(r"```toml\n(.*)```", text, re.DOTALL)[1], tmp_path).time == ranked[0].time


def test_csv_has_an_unrounded_row_for_each_layout():
    ranked = [run(tp=8, pp=4), run(tp=1)]
    for rank, (row, result) in enumerate(zip(rows(*ranked), ranked, strict=True), 1):
        assert (row["rank"], row["tp"], row["days"]) == (str(rank), str(result.layout.tp), "")
        assert float(row["step_time_s"]) == result.step_time_s
        assert sum(float(row[key]) for key in row if key.startswith("time_")) == pytest.approx(
            result.step_time_s
        )


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("\t+SUM(A1)", "'+SUM(A1)"),
        ("-2", "'-2"),
        ("@x", "'@x"),
        ("a;=1+1", "a;'=1+1"),
        ('7B, "base"\nv-2', '7B, "base" v-2'),
    ],
)
def test_a_name_is_never_a_formula(name, cell):
    [row] = rows(named(name))
    assert row["model"] == row["hardware"] == cell


@pytest.mark.parametrize("name", AWKWARD_NAMES)
class TestNamesStayText:
    def test_in_a_shell(self, name, tmp_path):
        (tmp_path / "plan.sh").write_text(export("megatron", [named(name)]), encoding="utf-8")
        script = 'source plan.sh && printf %s "$SHARDWISE_PLAN"'
        done = subprocess.run(["bash", "-euc", script], cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert (done.stdout, done.stderr) == (title(name), "")
        assert [path.name for path in tmp_path.iterdir()] == ["plan.sh"]

    def test_in_markdown(self, name):
        tokens = (
            MarkdownIt("commonmark")
            .enable(["table", "strikethrough"])
            .parse(export("markdown", [named(name)]))
        )
        assert [(child.type, child.content) for child in tokens[1].children] == [("text", title(name))]
        assert not re.search(r"www\.|http:", tokens[1].content)
        assert tomllib.loads(tokens[-1].content)["model"]["name"] == flat(name)

    def test_in_toml(self, name):
        written = tomllib.loads(export("job", [named(name)]))
        assert written["model"]["name"] == written["hardware"]["name"] == flat(name)

    def test_in_python(self, name):
        module = ast.parse(export("torchtitan", [named(name)]).encode())
        first = next(statement for statement in module.body if isinstance(statement, ast.Assign))
        assert first.value.value == title(name)

    def test_in_yaml(self, name):
        assert yaml.safe_load(export("maxtext", [named(name)])) == yaml.safe_load(
            export("maxtext", [named("x")])
        )


def test_bad_requests_name_their_cause():
    with pytest.raises(InputError, match="the nearest is “megatron”"):
        export("megatron-lm", [run()])
    with pytest.raises(InputError, match="no layout"):
        export("csv", [])


@pytest.mark.parametrize("key", FORMATS)
def test_the_command_prints_the_file_alone(key, capsys):
    flags = "--model llama-3-70b --hardware h100 --chips 64 --seq-len 4096 --global-batch 256 --tp 8"
    assert main(["estimate", *flags.split(), "--export", key.upper()]) == 0
    assert capsys.readouterr().out == export(key, [estimate(job(tp=8))])
