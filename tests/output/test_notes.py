"""Anyone's folder of Markdown: as editors save it, with other tools' front matter, images and links."""

import re

import pytest

from shardwise.errors import InputError
from shardwise_site.output.builder import read_pages
from shardwise_site.training import training_site

SAMPLE = """---
title: Café – “costs”
defaults:
  DP: 1024
variables:
  price: {default: 2.5, min: 1, max: 10, step: 0.5, unit: dollars}
---
# Cost

An hour costs {live}`price * DP : dollars`, naïvely.

:::{when} DP > 1000
Large.
:::

$$
x = 1
$$

:::{details} Answer
Yes.
:::
"""
SAVED_AS = {
    "crlf": SAMPLE.replace("\n", "\r\n").encode(),
    "cr": SAMPLE.replace("\n", "\r").encode(),
    "mixed line ends": SAMPLE.replace("\n", "\r\n", 9).encode(),
    "utf-8 with a mark": SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": SAMPLE.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian, unmarked": SAMPLE.encode("utf-16-be"),
    "windows-1252": SAMPLE.encode("cp1252"),
    "no final newline": SAMPLE.rstrip().encode(),
    "blank lines round it": f"\n\n{SAMPLE}\n  \n\n".encode(),
    "trailing spaces": SAMPLE.replace("\n", " \n").encode(),
    "no-break spaces in code": re.sub(r"(?m)^  |(?<=[*>:}]) ", "\xa0", SAMPLE).encode(),
}
PIXEL = b'<svg xmlns="http://www.w3.org/2000/svg"/>'


@pytest.mark.parametrize("name", ["notes.md", "NOTES.MD", "notes.markdown"])
@pytest.mark.parametrize("saved", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(notes, saved, name):
    (page,) = read_pages(notes({name: SAVED_AS[saved]}), training_site)
    html = page.sections[0]
    assert page.title == "Café – “costs”"
    assert ">$2,560</span>, naïvely." in html
    assert re.search(r'data-when data-slot="\d"><p>Large', html)
    assert "<math" in html and "<summary>Answer</summary><p>Yes.</p>" in html


@pytest.mark.parametrize("words", ["Зеда Лутаре", "驾冰家次", "👩‍💻 ✅", "37\xa0µm", "e\u0301"])
def test_any_script_passes_through(text_of, words):
    html = text_of({"a.md": f"{words} {{text}}`'{words}'`"})["index"]
    assert html.startswith(f"<p>{words} <span") and f">{words}</span>" in html


def test_other_tools_keys_pass(notes):
    keys = "tags: [a, b]\ndate: 2024-01-02\nauthor: {name: A}\nclasses: wide\naliases: []\ndraft:\nimage: x\n"
    assert read_pages(notes({"a.md": f"---\n{keys}title: Mine\n---\nText"}), training_site)[0].title == "Mine"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("---\ntags: a\nvaraibles: {}\n---\n", "a.md:3: unknown front matter key “varaibles”.*“variables”"),
        ("---\ndefault: {B: 1M}\n---\n", "a.md:2: .*nearest is “defaults”"),
        ("---\nTitle: Mine\n---\n", "a.md:2: .*nearest is “title”"),
        ("---\npage: ../up\n---\n", "a.md:2: the page “../up” needs a name"),
        ("---\npage: shardwise-offline\n---\n", "a.md:2: .* is taken"),
        ("---\ndefaults:\n\tB: 1M\n---\n", "a.md:3: front matter"),
        ('+++\ntitle = "Mine"\n+++\n', "a.md:1: front matter is YAML"),
        ("text\0", "is not a text file"),
        ("One\n\nTwo\nand ![](img/plto.svg)", "a.md:4: unknown image “img/plto.svg”.*“img/plot.svg”"),
        ("![](a%00.png)", "a.md:1: unknown image"),
        pytest.param(f"![]({'a' * 5000}.png)", "a.md:1: unknown image", id="a long name"),
        ("![](img)", "a.md:1: unknown image"),
        ("![](../secret.svg)", "a.md:1: “../secret.svg” is outside"),
        ("![](C:/Users/me/plot.png)", "a.md:1: .* is outside"),
        ("[x](../secret.svg)", "a.md:1: .* is outside"),
        ("\n[x](bb.md)", "a.md:2: unknown Markdown file “bb.md”; the nearest is “b.md”"),
        ("[x](b.md#cots)", "a.md:1: unknown heading in b.md “cots”; the nearest is “costs”"),
    ],
)
def test_a_mistake_is_named_with_its_place(notes, content, message):
    folder = notes({"a.md": content, "b.md": "# Costs", "img/plot.svg": PIXEL, "../secret.svg": PIXEL})
    with pytest.raises(InputError, match=message):
        read_pages(folder, training_site)


def test_a_link_cannot_lead_a_file_out_of_the_folder(notes):
    folder = notes({"a.md": "![](plot.svg)", "../secret.svg": PIXEL})
    (folder / "plot.svg").symlink_to(folder.parent / "secret.svg")
    with pytest.raises(InputError, match="is outside"):
        read_pages(folder, training_site)


def test_files_are_read_in_natural_order_and_tools_folders_are_not(text_of):
    read = ["README.md", "2-b.md", "10-a.md", "part/index.md", "part/a.md", "z.md"]
    skipped = [".#a.md", "~$a.md", ".git/a.md", "_drafts/a.md", "node_modules/a.md", "env/a.md"]
    html = text_of({name: f"`{name}`" for name in read + skipped} | {"env/pyvenv.cfg": ""})["index"]
    assert re.findall("<code>(.*?)</code>", html) == read


@pytest.mark.parametrize(
    "address",
    ["../img/my%20plot.svg", "<../img/my plot.svg>", "/img/my%20plot.svg", r"..%5Cimg%5Cmy%20plot.svg"],
)
def test_an_image_is_copied_under_a_hashed_name(built, address):
    files = built({"part/a.md": f"![A plot]({address})", "img/my plot.svg": PIXEL, "unused.txt": "private"})
    (path,) = re.findall(
        r'<img src="(assets/my-plot-\w{12}\.svg)" alt="A plot"', files["index.html"].decode()
    )
    assert files[path] == PIXEL
    assert b"private" not in files.values()


def test_other_addresses_stay_as_written(text_of):
    addresses = [
        "https://example.org/a.md",
        "mailto:a@example.org",
        "#top",
        "planner.html",
        "embed/board.html",
    ]
    html = text_of({"a.md": " ".join(f"[x]({address})" for address in addresses)})["index"]
    assert re.findall(r'href="(.*?)"', html) == addresses


def test_links_between_files_reach_the_right_heading_and_carry_the_state(text_of):
    pages = text_of(
        {
            "a.md": "## Costs\n[1](b.md#costs) [2](b.md#whats-left) [3](./b.md) [4](part/c.md#end)",
            "b.md": "## Costs\n## What's left?",
            "part/c.md": "---\npage: other\n---\n## The last {#end}\n[5](../a.md#costs)",
        }
    )
    links = re.findall(r'<a href="(.*?)"(?: data-carry="(.*?)")?>', pages["index"] + pages["other"])
    assert links == [
        ("#costs-2", ""),
        ("#what-s-left", ""),
        ("#file-b-md", ""),
        ("other.html#end", "end"),
        ("index.html#costs", "costs"),
    ]
    assert '<div id="file-b-md"></div><h2 id="costs-2">' in pages["index"]
