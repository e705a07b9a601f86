"""The whole site as one HTML file. It shows its first page, or the one that ?page=NAME names."""

import re
from pathlib import PurePosixPath

from markupsafe import Markup

from shardwise_site.output.assets import FOLDER, data_url, script_text, style_text, template_data_url
from shardwise_site.output.shell import Site, page_html
from shardwise_site.output.templates import render
from shardwise_site.page import Page
from shardwise_site.paths import NOTICES_FILE
from shardwise_site.runtime.payload import denser

_ADDRESS = re.compile(rf' (src|href)="({FOLDER}/[^"#]+|[a-z0-9-]+\.html|{re.escape(NOTICES_FILE)})([^"]*)"')


def _body(page: Page, site: Site) -> Markup:
    """The page with nothing left to fetch."""
    addresses = {f"{other.source.name}.html": f"?page={other.source.name}" for other in site.pages}
    addresses[NOTICES_FILE] = "#sw-notices"

    def within_the_file(found: re.Match[str]) -> str:
        attribute, path, rest = found.groups()
        if path in page.source.attachments:
            saved_as = f' download="{PurePosixPath(path).name}"' if attribute == "href" else ""
            return f' {attribute}="{data_url(path, page.source.attachments[path])}{rest}"{saved_as}'
        return f' {attribute}="{addresses.get(path, path)}{rest}"'

    return Markup(_ADDRESS.sub(within_the_file, page_html(page, site, "offline-page")))


def offline_file(site: Site, notices: str) -> bytes:
    def script(entry: str) -> Markup:
        return Markup(script_text(entry))

    html = render(
        "offline.html",
        page=site.pages[0],
        bodies=[_body(page, site) for page in site.pages],
        notices=notices,
        icon=template_data_url("icon.svg"),
        style=Markup(
            style_text(template_data_url, [folder for page in site.pages for folder in page.styles])
        ),
        script=script,
        entries=list(dict.fromkeys(page.script for page in site.pages)),
        runtime=[Markup(denser(name, data).decode()) for name, data in site.runtime.scripts.items()],
    )
    return html.encode()
