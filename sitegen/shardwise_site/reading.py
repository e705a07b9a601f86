"""What a page reads, and so what its bar holds and which of its subject's symbols it means."""

from typing import TYPE_CHECKING, NamedTuple

from shardwise.explorable.formula import in_order
from shardwise.explorable.variable import Variable
from shardwise_site.subject import ControlBar

if TYPE_CHECKING:
    from shardwise_site.page import Page

_MOST_IN_A_BAR = 8  # unless the author lists them


class Reads(NamedTuple):
    variables: list[str]  # in the order in which the page declares them
    is_on_subject: (
        bool  # it shows a quantity or a figure of its subject, which may rest on any of its variables
    )


def reads_of(page: "Page") -> Reads:
    scope = page.scope
    # Several formulas may share a slot, with semicolons between them.
    sources = [
        part
        for source, unit in page.values
        for part in (source.split(";") if "formula" in unit else [source])
    ]
    sources += [source for plot in page.plots.values() for source in plot.spec.sources]
    names = in_order(
        [name for source in dict.fromkeys(sources) for name in scope.names_read(source)], scope.reads
    )
    read = {*names, *page.controls}
    is_on_subject = (
        page.source.app is not None
        or page.source.names_subject
        or any(name not in page.plots for name, _ in page.figures)
        or any(scope.names[name][1] in scope.subject.quantities for name in names)
    )
    variables = [
        name for name in scope.names if name in read and isinstance(scope.definition(name), Variable)
    ]
    return Reads(variables, is_on_subject)


def bar_of(page: "Page") -> ControlBar:
    """Its entries are the page's names."""
    scope, own = page.scope, page.subject.bar
    if page.source.bar is not None:
        return ControlBar(rows=[page.source.bar] if page.source.bar else [])
    if page.reads.is_on_subject and (own.rows or own.pinned):
        rows = [list(map(scope.name_of, row)) for row in own.rows]
        return own._replace(rows=rows, pinned=list(map(scope.name_of, own.pinned)))
    # A case's variables belong to its own passage.
    names = [name for name in page.reads.variables if not scope.names[name][0]]
    menus = [scope.subject.preset_of.get(scope.key_of(name)) for name in names]
    row = list(dict.fromkeys([*(scope.name_of(menu) for menu in menus if menu), *names]))
    # The bar is the only control of a variable that has none in the text, so those keep their place.
    kept = sorted(row, key=lambda name: name in page.controls)[:_MOST_IN_A_BAR]
    return ControlBar(rows=[[name for name in row if name in kept]] if row else [])
