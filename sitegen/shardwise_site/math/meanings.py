"""The symbols that a page's math marks, and what each means there."""

import re
from typing import TYPE_CHECKING

from markupsafe import Markup

from shardwise.explorable.own.greek import with_greek_letter

if TYPE_CHECKING:
    from shardwise_site.page import Page

_MARK = re.compile(r' data-sym="([^"]*)"')


def authors_meanings(page: "Page") -> dict[str, str]:
    """An empty meaning leaves the symbol plain. A word is a symbol only on the author's own subject."""
    source, built_in = page.source, page.subject.meanings
    words = {word for section in source.sections for word in re.findall(r"[^\W_]+", section.text)}
    meanings = {}
    for name in (*source.declared.get("variables", ()), *source.declared.get("formulas", ())):
        symbol, meaning = with_greek_letter(name), page.scope.definition(name).meaning
        base = symbol.partition("_")[0]
        is_written = not words.isdisjoint((base, name.partition("_")[0]))
        if name in built_in:
            meanings[name] = meaning or name
        elif is_written and meaning not in ("", name) and (len(base) == 1 or not built_in):
            meanings[symbol] = meaning
    stated = {with_greek_letter(re.sub(r"[\\{}$]", "", name)): text for name, text in source.symbols.items()}
    return meanings | stated


def drop_unmeant_symbols(page: "Page") -> None:
    """On a page that shows nothing of its subject, C is not that subject's C, unless the page reads it."""
    if page.reads.is_on_subject:
        return
    notation, names = page.scope.subject.notation, page.scope.names
    meant = {*page.own_meanings, *(notation.symbol(names[name][1]) for name in page.reads.variables)}
    page.meanings = {symbol: text for symbol, text in page.meanings.items() if symbol in meant}
    page.sections = [
        Markup(_MARK.sub(lambda mark: mark[0] if mark[1] in page.meanings else "", section))
        for section in page.sections
    ]
