"""A whole site as paths and bytes. Nothing here writes to the disk."""

from collections.abc import Sequence
from functools import partial

from shardwise_site.assets import FOLDER, Assets
from shardwise_site.hooks.slider import control, labelled_control
from shardwise_site.page import Page
from shardwise_site.paths import TEMPLATES
from shardwise_site.runtime import Runtime
from shardwise_site.templates import render


def _notices(runtime: Runtime) -> bytes:
    licences = [TEMPLATES / "LICENSE.txt", *sorted((TEMPLATES / "fonts").glob("*.txt"))]
    texts = [path.read_text(encoding="utf-8") for path in licences]
    return f"\n\n{'=' * 78}\n\n".join([*texts, runtime.notices]).encode()


def page_html(page: Page, pages: Sequence[Page], assets: Assets, runtime: Runtime, root: str = "") -> bytes:
    """`root` leads from the page's folder to the site's."""
    scripts = [
        {"url": f"{root}{FOLDER}/{name}", "bytes": len(data)} for name, data in runtime.scripts.items()
    ]
    html = render(
        page.template,
        page=page,
        pages=pages,
        root=root,
        assets=assets,
        control=partial(control, page),
        labelled_control=partial(labelled_control, page),
        # Called last, once the template's own controls are on the list.
        manifest=lambda: page.manifest() | {"scripts": scripts},
    )
    return html.encode()


def site_files(pages: Sequence[Page], runtime: Runtime) -> dict[str, bytes]:
    assets = Assets()
    documents = {f"{page.draft.name}.html": page_html(page, pages, assets, runtime) for page in pages}
    scripts = {f"{FOLDER}/{name}": data for name, data in runtime.scripts.items()}
    return {**scripts, **assets.files, "NOTICES.txt": _notices(runtime), **documents}
