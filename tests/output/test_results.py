"""Slow results are kept between builds, and one that may be stale is never served."""

import os
import time

import pytest

import shardwise_site
from shardwise_site.output import first_answers, results
from shardwise_site.output.assets import Assets
from shardwise_site.output.builder import close_modules, read_pages
from shardwise_site.training import training_site

PRICES = """---
subject: {subject}
variables:
  price: {{default: {default}, min: 1, max: 9}}
---
At {{slider}}`price`, it is {{live}}`{total}`.
"""


@pytest.fixture(autouse=True)
def code(tmp_path, monkeypatch):
    """A file that stands for Shardwise's own, and an empty cache."""
    (folder := tmp_path / "code").mkdir()
    (folder / "rates.py").write_text("RATE = 1")
    monkeypatch.setenv("SHARDWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(results, "_FOLDERS", (folder,))
    start_again(monkeypatch)
    yield folder / "rates.py"
    results._code_digest.cache_clear()


def start_again(monkeypatch):
    results._code_digest.cache_clear()
    monkeypatch.setattr(shardwise_site, "LOADED_AT", time.time() + 60)


def test_a_result_is_kept_for_its_own_inputs():
    assert results.kept(["a", 1], lambda: "first") == "first"
    assert results.kept(["a", 1], lambda: "second") == "first"
    assert results.kept(["a", 2], lambda: "third") == "third"


def test_an_edit_of_the_code_that_keeps_its_size_and_date_outdates_a_result(code, monkeypatch):
    results.kept("rate", lambda: "1")
    before = code.stat()
    code.write_text("RATE = 2")
    os.utime(code, ns=(before.st_atime_ns, before.st_mtime_ns))
    start_again(monkeypatch)
    assert results.kept("rate", lambda: "2") == "2"


def test_a_process_whose_code_was_edited_under_it_keeps_nothing(code, monkeypatch):
    monkeypatch.setattr(shardwise_site, "LOADED_AT", code.stat().st_mtime - 1)
    results.kept("rate", lambda: "by the old code")
    start_again(monkeypatch)
    assert results.kept("rate", lambda: "by the new code") == "by the new code"


@pytest.fixture
def answers_of(notes, monkeypatch):
    """Gives a page's files of first answers, and whether they were worked out."""
    recorded, record = [], first_answers._recorded
    monkeypatch.setattr(first_answers, "_recorded", lambda *args: recorded.append(1) or record(*args))

    def answers_of(more=(), subject="none", default=2, total="price * 10"):
        opening = PRICES.format(subject=subject, default=default, total=total)
        pages, assets = read_pages(notes({"a.md": opening, **dict(more)}), training_site), Assets()
        recorded.clear()
        first_answers.first_answers(pages[0], [], assets, 1)
        close_modules(pages)
        return assets.files, bool(recorded)

    return answers_of


def test_first_answers_outlive_an_edit_after_the_opening(answers_of):
    files, _ = answers_of()
    assert files
    assert answers_of({"b.md": "Later, {live}`price + 1`."}) == (files, False)


@pytest.mark.parametrize("edit", [{"default": 3}, {"total": "price * 11"}])
def test_first_answers_follow_an_edit_of_the_opening(answers_of, edit):
    assert answers_of()[0] != answers_of(**edit)[0]


def test_first_answers_follow_an_authors_module(answers_of):
    def with_rate(rate):
        module = {"model.py": f"def cost(price):\n    return price * {rate}\n"}
        return answers_of(module, subject="model.py", total="cost(price)")[0]

    assert with_rate(10) != with_rate(11)
