"""The whole build: a content folder in, a site folder out."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shardwise.errors import InputError
from shardwise_site.markdown.content import pointing_to_site, read_page_sources
from shardwise_site.markdown.privacy import DRAFT
from shardwise_site.output.publish import check_folder, publish
from shardwise_site.place import collected_warnings, first_lines
from shardwise_site.subject import SiteSubject, SubjectLoader

if TYPE_CHECKING:
    from shardwise_site.page import Page


def read_pages(content: Path, load_subject: SubjectLoader, with_drafts: bool = False) -> list["Page"]:
    sources = read_page_sources(content, load_subject, with_drafts)
    # Imported late, here and below, so that input past a limit is refused at once.
    from shardwise_site.markdown.destinations import resolve_links
    from shardwise_site.markdown.render import render_page
    from shardwise_site.math.meanings import drop_unmeant_symbols

    with pointing_to_site(sources):
        pages = [render_page(source) for source in sources]
    resolve_links(pages)
    for page in pages:
        drop_unmeant_symbols(page)
    for subject in subjects_of(pages):
        if subject.author:
            subject.author.settle([page for page in pages if page.subject is subject])
    return pages


def subjects_of(pages: Sequence["Page"]) -> list[SiteSubject]:
    return list(dict.fromkeys(page.subject for page in pages))


def notes_on_modules(pages: Sequence["Page"]) -> list[str]:
    return [note for subject in subjects_of(pages) if subject.author for note in subject.author.notes]


def close_modules(pages: Sequence["Page"]) -> None:
    for subject in subjects_of(pages):
        if subject.author:
            subject.author.close()


def notes_on_drafts(pages: Sequence["Page"]) -> list[str]:
    names = [path.name for path, reason in pages[0].source.left_out.items() if reason == DRAFT]
    return (
        [f"Left out as drafts: {', '.join(names)}. `shardwise serve --drafts` shows them."] if names else []
    )


def build(
    content: Path,
    load_subject: SubjectLoader,
    out: Path,
    strict: bool = False,
    warn: Callable[[str], None] = print,
) -> list[str]:
    """Returns notes for the person building."""
    try:
        with collected_warnings() as warnings:
            pages = read_pages(content, load_subject)
    finally:
        # A warning may be the cause of an error further on.
        for line in first_lines(warnings):
            warn(line)
    if strict and warnings:
        raise InputError("--strict stops the build at any warning, so nothing was written")
    from shardwise_site.output.site import site_files
    from shardwise_site.runtime import joined, package_runtime

    # Before the runtime, whose first build takes a while.
    check_folder(out)
    runtime = joined({subject: package_runtime(subject.code()) for subject in subjects_of(pages)})
    publish(site_files(pages, runtime), out)
    close_modules(pages)
    return [*notes_on_drafts(pages), *notes_on_modules(pages), *runtime.notes]
