"""Drafts, hidden files and files outside the folder reach no file of the site."""

import pytest

from shardwise.errors import InputError
from shardwise_site.output.builder import build, read_pages
from shardwise_site.output.preview import Preview
from shardwise_site.output.site import site_files
from shardwise_site.place import collected_warnings
from shardwise_site.training import training_site

SECRET = "zebra"
DRAFT = f"""\
page: {SECRET}
title: The {SECRET}
site:
  variables:
    {SECRET}s: {{default: 2, min: 1, max: 9}}
---
# {SECRET}

{{slider}}`{SECRET}s` ![](img/{SECRET}.png)

:::{{plot}} {SECRET}s * 2 over {SECRET}s
:name: {SECRET}
:::
"""


@pytest.fixture
def published(runtime):
    """The text of the index and the warnings, once no file of the site is seen to hold the secret."""

    def checked(folder):
        with collected_warnings() as warnings:
            pages = read_pages(folder, training_site)
        for name, data in site_files(pages, runtime).items():
            assert SECRET.encode() not in name.encode() + data, name
        return "".join(pages[0].sections), [warning.cause for warning in warnings]

    return checked


def with_draft(mark, text="Open"):
    return {"a.md": text, "b.md": f"---\n{mark}\n{DRAFT}", f"img/{SECRET}.png": b"x"}


@pytest.mark.parametrize(
    "mark",
    ["draft: true", "Draft: Yes", "draft: 'true'", "draft: ture", "published: false", "publish: off # soon"],
)
def test_a_draft_leaves_no_trace(notes, published, mark):
    html, warnings = published(notes(with_draft(mark)))
    assert ("Open" in html, warnings) == (True, [])


@pytest.mark.parametrize("mark", ["draft: false", "draft:", "published: 2024-05-01", "publish: true"])
def test_what_is_no_draft_is_published(built, mark):
    assert f"{SECRET}.html" in built(with_draft(mark))


@pytest.mark.parametrize("start", ["---\ndraft: true\n", "--\ndraft: true\n--\n", "published: false\n"])
def test_a_draft_with_wrong_dashes_is_still_kept_back(notes, published, start):
    assert "Open" in published(notes({"a.md": "Open", "b.md": f"{start}\n{SECRET}"}))[0]


@pytest.mark.parametrize("address", ["b.md", "b.md#gone", "b", "b.html", ".env", ".git/config"])
def test_a_link_to_what_is_left_out_keeps_only_its_text(notes, published, address):
    files = with_draft("draft: true", f"See [more]({address}).") | {".env": SECRET, ".git/config": SECRET}
    html, (warning,) = published(notes(files))
    assert "See more." in html
    assert "is not published" in warning


@pytest.mark.parametrize("target", ["../outside.md", ".env"])
def test_markdown_that_is_a_symbolic_link_to_a_private_file_is_left_out(notes, published, target):
    folder = notes({"a.md": "See [more](b.md).", target: SECRET})
    (folder / "b.md").symlink_to(target)
    html, warnings = published(folder)
    assert "See more." in html
    assert "copy that file here" in warnings[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("![](.env)", "is hidden"),
        ("![](alias.png)", "is hidden"),
        ("![](b.md)", "is Markdown"),
        ("[x](alias.txt)", "is Markdown"),
        ("[x](../outside.md)", "is outside"),
        ("[x](up/outside.md)", "is outside"),
        (f"{{live}}`{SECRET}s`", "b.md declares it but is a draft"),
    ],
)
def test_what_cannot_be_left_out_stops_the_build(notes, text, message):
    folder = notes(with_draft("draft: true", text) | {".env": SECRET, "../outside.md": SECRET})
    for name, target in {"alias.png": ".env", "alias.txt": "b.md", "up": ".."}.items():
        (folder / name).symlink_to(target)
    with pytest.raises(InputError, match=f"a.md:1: .*{message}"):
        read_pages(folder, training_site)


def test_a_picture_in_a_hidden_folder_and_a_site_in_one_are_published(notes):
    folder = notes({".site/a.md": "![](.gitbook/assets/p.png)", ".site/.gitbook/assets/p.png": b"p"})
    assert list(read_pages(folder / ".site", training_site)[0].source.attachments.values()) == [b"p"]


def test_a_folder_of_drafts_alone_says_so(notes):
    with pytest.raises(InputError, match=r"nothing to publish, since a\.md is a draft"):
        read_pages(notes({"a.md": "---\ndraft: true\n---\nText"}), training_site)


def test_a_page_that_becomes_a_draft_leaves_the_site(notes, runtime, tmp_path, monkeypatch):
    monkeypatch.setattr("shardwise_site.runtime.package_runtime", lambda code: runtime)
    out = tmp_path / "out"
    build(notes(with_draft("draft: false")), training_site, out)
    assert list(out.rglob(f"*{SECRET}*"))
    (note,) = build(notes(with_draft("draft: true")), training_site, out, strict=True)
    assert "b.md" in note
    assert not list(out.rglob(f"*{SECRET}*"))


@pytest.mark.parametrize("with_drafts", [False, True])
def test_the_preview_shows_drafts_only_when_asked(notes, runtime, with_drafts):
    said = []
    preview = Preview(
        notes(with_draft("draft: true")), training_site, lambda code: runtime, said.append, with_drafts
    )
    preview.refresh()
    assert (preview.file(f"{SECRET}.html") is not None) == with_drafts
    assert any("b.md" in line for line in said) != with_drafts
