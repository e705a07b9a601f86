"""Every report can be written by every renderer, with the same facts, and with a user's text as text."""

import copy
import json
import pickle
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from planner.sample_jobs import TINY, job

import shardwise
from shardwise.job.load import load_job
from shardwise.job.sentence import Sentence, with_keys
from shardwise.notation import percent, seconds
from shardwise.reports.comparison import comparison_report
from shardwise.reports.document import (
    Column,
    Fact,
    Facts,
    InlineCode,
    Item,
    Items,
    Listing,
    Paragraph,
    Share,
    Strong,
    Table,
    Title,
    Warnings,
)
from shardwise.reports.estimate import estimate_report
from shardwise.reports.imported import import_report
from shardwise.reports.plan import plan_report
from shardwise.reports.render import html, markdown, text
from shardwise.reports.review import review_report

SMALL = job(TINY, chips=8, seq_len=128, batch=16) | {"tokens": 1e9, "framework": "megatron"}
AWKWARD = [
    "<script>alert(1)</script> &amp; <b>",
    "*a* _b_ [c](d) ![e](f) `g` ``` | ~~h~~ \\",
    "- a list",
    "12. a list",
    "# a title",
    "tp and virtual_stages",
]


def _words(markup):
    return "".join(ElementTree.fromstring(f"<div>{markup}</div>").itertext())


def _from_markdown(*sections):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown.render(*sections))


def _as_read(*sections):
    """What a reader sees in text, in Markdown and in HTML."""
    shown = text.render(*sections), _words(_from_markdown(*sections)), _words(html.render(*sections))
    return [one.replace("\xa0", " ") for one in shown]


def _tags(markup):
    return [element.tag for element in ElementTree.fromstring(f"<div>{markup}</div>").iter()]


def _every_block(words):
    return [
        Title(words),
        Paragraph(words),
        Paragraph(["a ", Strong(["b ", words, " c"])]),
        Items([Item(words)]),
        Items([Item(words, remove=[words], add=[words])], numbered=True),
        Warnings([words]),
        Facts([Fact("Fact", words, [Share(words, words, 1.0)], words)]),
        Table([Column(words, [words], "name"), Column(words, [words])]),
        Listing("toml", words),
    ]


@pytest.mark.parametrize("words", AWKWARD)
def test_a_user_s_text_stays_text(words):
    awkward, plain = _every_block(words), _every_block("plain")
    assert _tags(html.render(awkward)) == _tags(html.render(plain))
    assert _tags(_from_markdown(awkward)) == _tags(_from_markdown(plain))
    for shown, usual in zip(_as_read(awkward), _as_read(plain), strict=True):
        assert shown.count(words) == usual.count("plain")
    assert [shown.strip() for shown in _as_read([Paragraph(InlineCode(words))])] == [words] * 3


def test_each_renderer_spells_a_job_s_keys_its_own_way():
    sentence = Sentence(with_keys("With `zero` 3 and `tp` 2, "), "zero-bubble needs --tp-comm-overlap or tp")
    assert sentence == "With zero 3 and tp 2, zero-bubble needs --tp-comm-overlap or tp"
    section = [Paragraph(sentence)]
    assert text.render(section) == sentence
    assert markdown.render(section) == "With `zero` 3 and `tp` 2, zero-bubble needs --tp-comm-overlap or tp\n"
    assert html.render(section) == (
        "<p>With ZeRO stage 3 and TP 2, zero-bubble needs --tp-comm-overlap or tp</p>"
    )


def test_the_library_s_sentences_are_strings_in_a_job_file_s_spelling():
    result = shardwise.plan(job(tp=3))
    assert result.answer == "No layout runs on 64 chips: tp 3 does not divide the model's 64 attention heads."
    assert type(result.to_dict()["answer"]) is str
    assert json.loads(json.dumps(result.answer)) == result.answer
    for again in (pickle.loads(pickle.dumps(result.answer)), copy.deepcopy(result.answer)):
        assert "TP 3 does not divide" in html.render([Paragraph(again)])


def test_a_plan_has_the_same_facts_in_each_renderer():
    result = shardwise.plan(SMALL)
    facts = [*re.split(r"(?<=\.) (?=[A-Z])", result.answer), result.best.bottleneck.sentence]
    facts += [one for row in result.plans for one in (seconds(row.step_time_s), percent(row.mfu))]
    for shown in _as_read(*plan_report(result)):
        assert all(fact.replace("\xa0", " ") in shown for fact in facts)


def test_every_other_report_has_its_answer_in_each_renderer():
    loaded = load_job(SMALL | {"layout": {"recompute": "full"}})
    named = replace(loaded, model=replace(loaded.model, name=AWKWARD[0]))
    estimated, reviewed = shardwise.estimate(named), shardwise.review(named)
    compared = shardwise.compare(SMALL, ["h100", "a100"])
    imported = shardwise.import_files([("job.json", json.dumps(job(tp=8)).encode())])
    for report, facts in (
        (estimate_report(estimated), [AWKWARD[0], seconds(estimated.time.recompute)]),
        (review_report(reviewed), [AWKWARD[0], reviewed.answer, reviewed.causes[0].sentence]),
        (
            comparison_report(replace(compared, job=named)),
            [AWKWARD[0], compared.answer, percent(compared.fastest.mfu)],
        ),
        (import_report(imported), ["job.json", "llama-3-70b", "4,096"]),
    ):
        for shown in _as_read(*report):
            assert all(fact.replace("\xa0", " ") in shown for fact in facts)
