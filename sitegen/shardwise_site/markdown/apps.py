"""Finds the hook that makes a page an app, since its variables must be there before the page is rendered."""

from collections.abc import Sequence

from markdown_it import MarkdownIt
from mdit_py_plugins.colon_fence import colon_fence_plugin

from shardwise_site.markdown import limits
from shardwise_site.subject import App, SiteSubject


def _has_block(texts: Sequence[str], opening: str) -> bool:
    """An example of the block, in code or in a comment, does not count."""
    parser = MarkdownIt().use(colon_fence_plugin).disable("inline")
    for _ in range(limits.NESTING.most):
        tokens = [token for text in texts if opening in text for token in parser.parse(text)]
        blocks = [token for token in tokens if token.type == "colon_fence"]
        if any(block.info.strip().startswith(opening) for block in blocks):
            return True
        texts = [block.content for block in blocks]
    return False


def app_in(texts: Sequence[str], subject: SiteSubject) -> App | None:
    apps = {f"{{{name}}}": rule.app for name, rule in subject.blocks.items() if rule.app}
    return next((app for opening, app in apps.items() if _has_block(texts, opening)), None)
