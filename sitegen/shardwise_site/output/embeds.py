"""A page for each figure, and for each app, to show in a frame of someone else's document."""

from functools import partial

from shardwise.explorable.scope import MAIN
from shardwise_site.hooks.figure import figure_html
from shardwise_site.hooks.plot import cases_with_presets, plot_html
from shardwise_site.markdown.content import PageSource
from shardwise_site.output.assets import script_text
from shardwise_site.output.embed_state import embed_declarations, first_page_on
from shardwise_site.output.shell import Site, page_html
from shardwise_site.page import Page


def _figure_page(name: str, first: Page) -> Page:
    about = {"title": first.scope.subject.figures[name].title}
    source = PageSource(name, first.subject, about=about, declared=embed_declarations(first))
    page = Page(source, script="embed/frame.js")
    page.sections.append(figure_html(page, name, framed=True))
    return page


def _plot_page(name: str, home: Page) -> Page:
    """A plot may read anything that its page declares, so its embed opens as that page does."""
    plot = home.plots[name]
    source = PageSource(
        name, home.subject, about={"title": plot.title}, declared=home.source.declared, app=home.source.app
    )
    page = Page(source, script="embed/frame.js")
    page.offers_presets = MAIN in cases_with_presets(page.scope, plot.spec)
    page.sections.append(plot_html(page, name, plot, framed=True))
    return page


def embed_files(site: Site) -> dict[str, bytes]:
    framed = partial(page_html, site=site, shell="frame", template="embed.html", root="../")
    firsts = dict.fromkeys(first_page_on(page.subject, site.pages) for page in site.pages)
    pages = {name: _figure_page(name, first) for first in firsts for name in first.scope.subject.figures}
    pages |= {name: _plot_page(name, home) for home in site.pages for name in home.plots}
    pages |= site.apps
    files = {f"embed/{name}.html": framed(page).encode() for name, page in pages.items()}
    return files | {"embed.js": script_text("embed/host.js").encode()}
