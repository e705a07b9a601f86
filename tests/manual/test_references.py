"""Whatever the docs point at exists, and they teach only what is public."""

import re

import pytest
from manual.pages import PAGES, ROOT, anchors, code_blocks, code_spans, local_links, text_of

import shardwise

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
SOURCE_FOLDERS = ("engine", "sitegen", "site_templates", "content", "tests", "e2e", "benchmarks", "tools")


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in local_links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert set(others) - {target for target, _ in local_links(readme)} == set()


@each_page
def test_paths_of_source_files_exist(page):
    words = (word for span in code_spans(page) for word in span.split())
    paths = (word for word in words if "/" in word and word.split("/")[0] in SOURCE_FOLDERS)
    # A word in capitals is for the reader to fill in.
    assert [path for path in paths if not re.search("[A-Z]{3}", path) and not any(ROOT.glob(path))] == []


def test_the_tour_of_the_code_names_real_files_and_functions():
    tour = ROOT / "docs" / "development.md"
    homes = ("", "engine/shardwise", "sitegen/shardwise_site", "site_templates", "tests/released")
    paths = [span for span in code_spans(tour) if re.fullmatch(r"[\w/-]+(/|\.py|\.js|\.json)", span)]
    found = {path: [ROOT / home / path for home in homes if (ROOT / home / path).exists()] for path in paths}
    assert [path for path, places in found.items() if not places] == []
    named = re.findall(r"`(\w+)`\s+in\s+`([\w/-]+\.(?:py|js))`", text_of(tour))
    assert named
    assert [name for name, path in named if not re.search(rf"\b{name}\b", text_of(found[path][0]))] == []


def test_pages_that_the_code_names_exist():
    sources = (path for folder in ("engine", "sitegen", "tools") for path in (ROOT / folder).rglob("*.py"))
    named = {name for path in sources for name in re.findall(r"\bdocs/[\w-]+\.md", text_of(path))}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


@each_page
def test_pages_for_users_teach_only_public_names(page):
    code = "\n".join([*code_blocks(page, "python"), *(one for one in code_spans(page) if "import " in one)])
    assert not re.search(r"(from|import) shardwise(\.|_site)", code)
    assert set(re.findall(r"\bshardwise\.(\w+)", code)) <= set(shardwise.__all__)
