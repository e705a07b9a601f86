"""Puts a rendered page into a document: one of the shells in site_templates/shells/."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from shardwise_site.hooks.slider import labelled_control
from shardwise_site.output.assets import FOLDER, Assets
from shardwise_site.output.embed_state import embed_manifest
from shardwise_site.output.first_answers import first_answers
from shardwise_site.output.link_names import link_names
from shardwise_site.output.templates import render
from shardwise_site.page import Page
from shardwise_site.runtime import Runtime
from shardwise_site.runtime.payload import carried_digest

_FROM_THE_ROOT = re.compile(rf'<(?:a href|img src)="(?={FOLDER}/|[\w-]+\.html)')


class Site(NamedTuple):
    pages: Sequence[Page]
    runtime: Runtime
    assets: Assets
    service_worker: bool = True
    first_answers: bool = True

    @property
    def apps(self) -> dict[str, Page]:
        """For each app, the first page that holds it, which is the one that can be embedded."""
        return {page.source.app.name: page for page in reversed(self.pages) if page.source.app}


def _carrying_state(html: Markup, pages: Sequence[Page]) -> Markup:
    """A link in the text to another page takes the reader's state along, as the menu does."""
    names = "|".join(page.source.name for page in pages)
    link = re.compile(rf'<a href="(?:{names})\.html(?:#([\w-]*))?"(?! data-carry)')
    return Markup(link.sub(lambda found: f'{found[0]} data-carry="{found[1] or ""}"', html))


def page_html(page: Page, site: Site, shell: str, template: str = "", root: str = "") -> Markup:
    """`root` leads from the page's folder to the site's."""
    runtime = site.runtime.of(page.subject)
    at_start = runtime.scripts if page.source.app else runtime.start_scripts
    scripts: dict[str, list[dict[str, object]]] = {"scripts": [], "lateScripts": []}
    for name, data in runtime.scripts.items():
        script = {"url": f"{root}{FOLDER}/{name}", "bytes": len(data)}
        if shell == "frame":
            script["sha256"] = carried_digest(data)
        scripts["scripts" if name in at_start else "lateScripts"].append(script)
    embed = embed_manifest(page) if shell != "frame" else None
    bar: list[str] = []

    def bar_control(name: str) -> Markup:
        bar.append(name)
        return labelled_control(
            page, name, in_words=page.scope.key_of(name) not in page.scope.subject.variables
        )

    def manifest() -> dict[str, object]:
        """The template calls this last, once its own controls are on the list."""
        # An embed has no opening, the offline file downloads nothing, and an app has its own script.
        wanted = site.first_answers and shell == "hosted" and page.script == "main.js"
        answers = first_answers(page, bar, site.assets, len(site.pages)) if wanted else None
        return (
            page.manifest()
            | scripts
            | {"embed": embed, "site": link_names(page, site.pages), "firstAnswers": answers}
        )

    html = render(
        template or page.template,
        shell=shell,
        site=site,
        page=page,
        pages=site.pages,
        root=root,
        assets=site.assets,
        runtime=scripts["scripts"],
        app=next((name for name, home in site.apps.items() if home is page), ""),
        bar_control=bar_control,
        manifest=manifest,
    )
    html = _carrying_state(html, site.pages)
    return Markup(_FROM_THE_ROOT.sub(lambda found: found[0] + root, html)) if root else html
