"""Markdown to HTML. Roles and colon fences go to the hooks; an error carries its file and line."""

import re
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.colon_fence import colon_fence_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.myst_role import myst_role_plugin

from shardwise.errors import InputError, quoted, unknown_name
from shardwise_site.content import Draft
from shardwise_site.equations import equation
from shardwise_site.hooks.hook import Hook, Rule
from shardwise_site.hooks.registry import BLOCKS, ROLES
from shardwise_site.links import note_heading, place_targets
from shardwise_site.page import Heading, Page
from shardwise_site.place import Place

_HEADING_ID = re.compile(r"\s*\{#([\w-]+)\}$")
_CLOSING_MARKS = re.compile(r"[.,;:?!)]+")


@dataclass
class _Context:
    """One run of Markdown: a file, or the body of a block hook."""

    page: Page
    start: Place
    previous: Hook | None = None  # the block hook just before the present one

    def place(self, token: Token) -> Place:
        return self.start._replace(line=self.start.line + (token.map or [0])[0])


def _run(rules: Mapping[str, Rule], kind: str, hook: Hook, page: Page) -> str:
    if hook.name not in rules:
        raise unknown_name(kind, hook.name, rules)
    return rules[hook.name].render(hook, page)


def _role(tokens: Sequence[Token], at: int, context: _Context) -> str:
    token = tokens[at]
    return _run(
        ROLES,
        "role",
        Hook(token.meta["name"], token.content.strip(), place=context.place(token)),
        context.page,
    )


def _block(tokens: Sequence[Token], at: int, context: _Context) -> str:
    token, place = tokens[at], context.place(tokens[at])
    opening = re.fullmatch(r"\{([\w-]+)\}\s*(.*)", token.info.strip())
    if not opening:
        raise InputError(f"a block starts with :::{{name}}, not {quoted(token.markup + token.info)}")
    first, after_last = token.map or (0, 0)
    body_lines = len(re.findall(r".*\n|.+", token.content))
    if after_last - first - body_lines < 2:
        raise InputError(f"this block is never closed; end it with a line of {token.markup}")
    hook = Hook(
        opening[1],
        opening[2],
        body=lambda skip=0: _render(
            token.content.split("\n", skip)[-1], _Context(context.page, place.below(1 + skip))
        ),
        inline=lambda text: _render(text, _Context(context.page, place), inline=True),
        previous=context.previous if at and tokens[at - 1].type == "colon_fence" else None,
        place=place,
        source=token.content,
    )
    context.previous = hook
    return _run(BLOCKS, "block", hook, context.page)


_RENDERERS: dict[str, Callable[[Sequence[Token], int, _Context], str]] = {
    "myst_role": _role,
    "colon_fence": _block,
    "math_inline": lambda tokens, at, context: equation(context.page, tokens[at].content, displayed=False),
    "math_block": lambda tokens, at, context: equation(context.page, tokens[at].content, displayed=True),
    "table_open": lambda *_: '<div class="table" tabindex="0"><table>',
    "table_close": lambda *_: "</table></div>",
}


def _placed(_: object, tokens: Sequence[Token], at: int, __: object, env: MutableMapping[str, Any]) -> str:
    with env["context"].place(tokens[at]).blamed():
        return str(_RENDERERS[tokens[at].type](tokens, at, env["context"]))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "typographer": True})
    parser.enable(["table", "strikethrough", "smartquotes"])
    parser.use(myst_role_plugin).use(colon_fence_plugin)
    parser.use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False)
    for kind in _RENDERERS:
        parser.add_render_rule(kind, _placed)
    return parser


def _place_children(inline: Token) -> None:
    """markdown-it gives lines to blocks only."""
    at = 0
    for child in inline.children or ():
        if child.type in _RENDERERS:
            opening = "{" + child.meta["name"] + "}`" if child.type == "myst_role" else "$" + child.content
            at = max(at, inline.content.find(opening, at)) + 1
            line = (inline.map or [0])[0] + inline.content.count("\n", 0, at)
            child.map = [line, line + 1]


def _keep_punctuation(inline: Token) -> None:
    """A line may break after a control or an equation, which would strand the comma that follows."""
    children: list[Token] = []
    for child in inline.children or ():
        mark = _CLOSING_MARKS.match(child.content) if child.type == "text" and children else None
        last = children[-1] if mark else child
        if mark and (last.type == "math_inline" or last.meta.get("name") in ("slider", "scenario")):
            children.insert(-1, Token("html_inline", "", 0, content='<span class="unbroken">'))
            children.append(Token("html_inline", "", 0, content=f"{mark[0]}</span>"))
            child.content = child.content[mark.end() :]
        children.append(child)
    inline.children = children or inline.children


def _name_heading(opening: Token, inline: Token, page: Page) -> None:
    children = inline.children or []
    given = _HEADING_ID.search(children[-1].content) if children else None
    if given:
        children[-1].content = children[-1].content[: given.start()]
    text = "".join(child.content for child in children if child.type != "myst_role").strip()
    anchor = page.unique_id(given[1] if given else re.sub(r"\W+", "-", text.lower()).strip("-") or "section")
    opening.attrSet("id", anchor)
    if opening.tag in ("h1", "h2"):
        page.headings.append(Heading(anchor, text))


def _render(text: str, context: _Context, inline: bool = False) -> Markup:
    parser, env = _parser(), {"context": context}
    tokens = parser.parseInline(text, env) if inline else parser.parse(text, env)
    for at, token in enumerate(tokens):
        _place_children(token)
        if token.type == "heading_open":
            _name_heading(token, tokens[at + 1], context.page)
            note_heading(context.page.draft, context.start.file, token, tokens[at + 1])
        place_targets(context.page.draft, token, context.place(token))
        _keep_punctuation(token)
    return Markup(parser.renderer.render(tokens, parser.options, env))


def render_page(draft: Draft) -> Page:
    page = Page(draft)
    for section in draft.sections:
        if section.text.strip():
            page.sections.append(_render(section.text, _Context(page, section.start)))
    return page
