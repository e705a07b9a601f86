"""Front matter and encodings: the page that was meant, or a line that says what to change."""

import pytest

PRICE = "{default: 2, min: 1, max: 9}"


def page(matter):
    return f"---\n{matter}\n---\nText"


@pytest.mark.parametrize(
    ("matter", "line", "cause"),
    [
        ("defaults:\nhardware: h100\nB: 4M", 3, "indent “hardware” under “defaults”"),
        ("defaults:\n  hardware: h100\nB: 4M", 4, "indent “B” under “defaults”"),
        (f"variables:\n  price: {PRICE}\ndefaults:\nprice: 3", 5, "indent “price” under “defaults”"),
        (f"variables:\nprice: {PRICE}", 3, "indent “price” under “variables”"),
        ("cases:\nmoe: {model: deepseek-v3}", 3, "indent “moe” under “cases”"),
        ("site:\n  defaults:\n  B: 1M", 4, "indent “B” under “defaults”"),
        ("defaults: {B: 1M}\ndefaults: {DP: 8}", 3, "“defaults” is given twice, here and on line 2"),
        ("cases:\n  a:\n    B: 1M\n    DP: 8\n    B: 2M", 6, "“B” is given twice, here and on line 4"),
        ("title: One\n'title': Two", 3, "“title” is given twice"),
        ("defaults: {B: 4,000,000}", 2, "a value that holds a comma needs quotes"),
        ("defaults: {B:4M}", 2, "a colon and a space"),
        ("title:Mine\ntags: a", 2, "put a space after “title:”"),
        ("defaults:\n  - B: 4M", 2, "no dash"),
        ("defaults:\n\tB: 4M", 3, "spaces, not tabs"),
        ("defaults: {B: 4M\ntitle: Mine\ntags: a", 2, "not closed"),
        ('title: "Mine\ntags: a', 2, "close the quote"),
        ('title: "C:\\Users"', 2, "single quotes"),
        ("tags: a\nsummary: Run 2: bigger", 3, "in quotes"),
        ("title: Mine\n\nThe text starts\nhere.\n", 4, "end the front matter with a line of ---"),
        ("variables:\n  p: {default: 1, min: 0, max: 2,\n    label: [GB]}", 4, "“label” must be text"),
        ("loop: &loop [*loop]", 2, "nested too deep"),
        ("tags: a\nnote: *bold*", 3, "starts an alias"),
        ("tags: a\nnote: \x01", 3, "control character"),
    ],
)
def test_a_slip_that_would_lose_a_setting_stops_at_its_line(read, matter, line, cause):
    error = read(page(matter)).error
    assert error.startswith(f"a.md:{line}: ") and cause in error


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (page("B: 4M"), 2, "put it under “defaults”"),
        (page("defaults:\nhardwre: h100"), 3, "indent it"),
        (page("defaults:\n  B:"), 3, "has no value"),
        (page("params:\n  defaults: {B: 1M}"), 3, "unindent it"),
        (page("tags: a\ntags: b"), 3, "given twice"),
        (page("title: Same\ntitle: Same"), 3, "given twice"),
        (page("title: Run #2"), 2, "drops “#2”"),
        (page("title: !Big run"), 2, "drops “!Big”"),
        (page("title: At {live}`B`"), 2, "hooks work only in the text"),
        (page("# A heading"), 2, "this heading is not shown"),
        ("---\nlayout: post\n\nText", 1, "never closed"),
        ("----\ntitle: Mine\n----\nText", 1, "exactly ---"),
        ("\n—\ntitle: Mine\n—\nText", 2, "exactly ---"),
        ("title: Mine\n---\nText", 1, "exactly ---"),
        ("# Mine\n\n---\ntitle: Mine\n---\nText", 4, "goes first in the file"),
    ],
)
def test_what_may_be_meant_builds_with_a_warning(read, text, line, cause):
    outcome = read(text)
    (warning,) = outcome.warnings
    assert warning.startswith(f"a.md:{line}: ") and cause in warning
    assert "Text" in outcome.text


@pytest.mark.parametrize("ending", ["", "--\n", "----\n", "  ---\n", "--- Text\n"])
def test_front_matter_that_is_never_closed_stops_where_it_opens(read, ending):
    assert read(f"\n---\ntitle: Mine\n{ending}\nText").error.startswith("a.md:2: the front matter is never")


@pytest.mark.parametrize("text", ['{\n"title": "Mine"\n}\n', '---toml\ntitle = "Mine"\n---\n'])
def test_front_matter_in_another_format_stops(read, text):
    assert read(text).error.startswith("a.md:1: front matter is YAML")


@pytest.mark.parametrize(
    "title", ["Run 2: bigger", "Why:", "[Draft] Run", '"A" and B', "*Big* run", "@home", "no", "010", "1:30"]
)
def test_a_title_is_taken_as_written(read, title):
    outcome = read(page(f"title: {title}\ndefaults: {{B: 1M}}"))
    assert (outcome.pages[0].title, outcome.warnings) == (title, [])


@pytest.mark.parametrize(
    "text",
    [
        page("defaults:\ntags: [a]"),
        page("defaults:\n  B: 1M\nmodel: our own\nsite: bookdown::site\nsize: {a: b}\nformula: E = mc2"),
        page("title: Mine # to be renamed\nsubtitle: null\ncases: ~"),
        page("# title: Mine"),
        page("created: {{date}}\nup: [[Other]]\ndate created: March 1st, 10:00"),
        "---\n\nText under a rule",
        "Note: Text",
    ],
)
def test_what_is_no_slip_passes_in_silence(read, text):
    outcome = read(text)
    assert (outcome.warnings, "Text" in outcome.text, "subtitle" in outcome.pages[0].source.about) == (
        [],
        True,
        False,
    )


def test_aliases_and_merges_are_followed(read):
    matter = "base: &base {B: 1M, DP: 8}\ndefaults: {<<: *base, DP: 16}\ncases: {old: *base}"
    outcome = read(f"---\n{matter}\n---\n{{live}}`B / DP` {{live}}`old.DP`")
    assert (outcome.text, outcome.warnings) == ("62,500 8", [])


def test_a_second_title_for_one_page_is_not_lost_in_silence(read):
    (warning,) = read({"a.md": page("title: One"), "b.md": page("title: Two")}).warnings
    assert warning.startswith("b.md:2: this title is not shown")


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ("Café\n\n".encode() + "naïve".encode("cp1252"), 1),
        ("naïve\n".encode("cp1252") + "“quoted”".encode(), 2),
        (b"Some plain text\n" + "added by a shell\n".encode("utf-16-le"), 2),
    ],
)
def test_a_file_in_two_encodings_is_named_at_the_line_that_is_garbled(read, data, line):
    outcome = read(data)
    (message,) = outcome.warnings or [outcome.error]
    assert message.startswith(f"a.md:{line}: ") and "UTF-8" in message


def test_a_stray_byte_does_not_publish_a_draft(read):
    draft = page("draft: true").encode("utf-8-sig") + b"\x81"
    assert read({"a.md": "Shown", "b.md": draft}).text == "Shown"


@pytest.mark.parametrize("text", ["«\xa0café\xa0»", "„groß“", "“CAFÉ” 2 ×\xa03"])
def test_windows_1252_that_happens_to_form_utf8_is_still_read(read, text):
    outcome = read(text.encode("cp1252"))
    assert (outcome.html, outcome.warnings) == (f"<p>{text}</p>\n", [])


def test_a_zero_byte_stops_at_its_line(read):
    assert read("Some plain text\nand\0more").error.startswith("a.md:2: there is a zero byte")


def test_a_no_break_space_after_a_mark_is_a_space(read):
    html = read("#\xa0One\n-\xa0a\xa0b\n\xa0\xa01.\xa0c\n\n:::{note}\n:::\xa0").html
    assert all(part in html for part in ("<h1", "<li>a\xa0b", "<ol>", 'class="note"'))


def test_files_that_were_joined_keep_their_headings(read):
    assert "<h1" in read("One\n\n".encode("utf-8-sig") + "# Two".encode("utf-8-sig")).html


def test_markdown_that_is_not_read_is_named(read):
    outcome = read({"a.md": "Text", "b.md.txt": "", "_posts/c.md": "", "_drafts/d.md": ""})
    assert [warning.partition(":")[0] for warning in outcome.warnings] == ["_posts/c.md", "b.md.txt"]
