"""A page for each figure, and for the planner, to show in a frame of someone else's document."""

from functools import partial

from shardwise.figures.registry import FIGURES
from shardwise_site.assets import script_text
from shardwise_site.content import Draft
from shardwise_site.embed_state import embed_declarations
from shardwise_site.hooks.figure import figure_html
from shardwise_site.page import Page
from shardwise_site.shell import Site, page_html


def _figure_page(name: str, site: Site) -> Page:
    draft = Draft(name, about={"title": FIGURES[name].title}, declared=embed_declarations(site.pages))
    page = Page(draft, script="embed/frame.js")
    page.sections.append(figure_html(page, name, framed=True))
    return page


def embed_files(site: Site) -> dict[str, bytes]:
    framed = partial(page_html, site=site, shell="frame", template="embed.html", root="../")
    pages = {name: _figure_page(name, site) for name in FIGURES}
    if site.planner:
        pages["planner"] = site.planner
    files = {f"embed/{name}.html": framed(page).encode() for name, page in pages.items()}
    return files | {"embed.js": script_text("embed/host.js").encode()}
