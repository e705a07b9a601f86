"""Markdown to HTML. Roles and colon fences go to the hooks; an error carries its file and line."""

import re
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup

from shardwise.errors import InputError, quoted, unknown_name
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.registry import blocks_of, roles_of
from shardwise_site.markdown import limits
from shardwise_site.markdown.content import PageSource
from shardwise_site.markdown.footnotes import Footnotes
from shardwise_site.markdown.links import note_heading, place_targets
from shardwise_site.markdown.syntax import FileState, Passage, parse, parser
from shardwise_site.markdown.syntax.lint import hook_form
from shardwise_site.markdown.syntax.passage import is_closed
from shardwise_site.math import latex
from shardwise_site.math.equations import equation
from shardwise_site.page import Heading, Page
from shardwise_site.place import Place

_HEADING_ID = re.compile(r"\{:? ?#([\w-]+) ?\} *$")
_EMPTY_PARAGRAPH = re.compile(r"<p>\s*</p>\n")
_OF_OTHER_TOOLS = {
    **dict.fromkeys(
        ("admonition", "warning", "tip", "hint", "important", "caution"), ":::{box} or :::{note}"
    ),
    **dict.fromkeys(("ref", "doc", "numref"), "a link as [text](file.md#heading)"),
    "dropdown": ":::{details}",
    "math": "math between $ signs",
}
_CLOSING_MARKS = re.compile(r"[.,;:?!)]+")


@dataclass
class _Context:
    """One run of Markdown: a file, or the body of a block hook."""

    page: Page
    macros: dict[str, latex.Macro]  # the page's, so far
    footnotes: Footnotes
    passage: Passage
    fence: Token | None = None  # the block whose body this is
    previous: Hook | None = None  # the block hook just before the present one

    def place(self, token: Token) -> Place:
        return self.passage.place(token)

    def inside(self, fence: Token, lines: int) -> "_Context":
        return replace(self, passage=self.passage.inside(fence, lines), fence=fence, previous=None)


def _run(rules: Mapping[str, HookRule], kind: str, hook: Hook, context: _Context) -> str:
    if hook.name in rules:
        return rules[hook.name].render(hook, context.page)
    if form := hook_form(hook.name, context.passage.file):
        raise InputError(f"{quoted(hook.name)} is not a {kind}; {form}")
    if hook.name in _OF_OTHER_TOOLS:
        raise InputError(f"unknown {kind} {quoted(hook.name)}; write {_OF_OTHER_TOOLS[hook.name]}")
    raise unknown_name(kind, hook.name, rules)


def _role(tokens: Sequence[Token], at: int, context: _Context) -> str:
    token = tokens[at]
    hook = Hook(token.meta["name"], token.content.strip(), place=context.place(token))
    return _run(roles_of(context.page.subject), "role", hook, context)


def _opening(token: Token, context: _Context) -> re.Match[str]:
    """A block's name and argument, if it is well formed."""
    if not token.info.strip():
        raise InputError(f"this {token.markup} closes no block; remove it, or open one with :::{{name}}")
    opening = re.fullmatch(r"\{([\w-]+)\}\s*+(.*)", token.info.strip())
    if not opening:
        raise InputError(f"a block starts with :::{{name}}, not {quoted(token.markup + token.info)}")
    if is_closed(token):
        return opening
    if context.fence and len(context.fence.markup) <= len(token.markup):
        raise InputError(
            f"this block or the one on line {context.passage.start.line - 1} is never closed; "
            f"close that one first, or if this belongs inside it, give that one {token.markup}: at both ends"
        )
    raise InputError(f"this block is never closed; end it with a line of {token.markup}")


def _block(tokens: Sequence[Token], at: int, context: _Context) -> str:
    token, place = tokens[at], context.place(tokens[at])
    opening, rendered = _opening(token, context), []

    def body(skip: int = 0) -> Markup:
        rest = "".join(token.content.split("\n", skip)[skip:])
        rendered.append(_render(rest, context.inside(token, 1 + skip)))
        return rendered[-1]

    hook = Hook(
        opening[1],
        opening[2],
        body=body,
        inline=lambda text: _render(text, context.inside(token, 0), inline=True),
        previous=context.previous if at and tokens[at - 1].type == "colon_fence" else None,
        place=place,
        source=token.content,
    )
    context.previous = hook
    html = _run(blocks_of(context.page.subject), "block", hook, context)
    if any(part not in html for part in rendered):
        place.below(1).warn("this block has no place for text, so it is dropped; move it outside")
    return html


def _math(tokens: Sequence[Token], at: int, context: _Context) -> str:
    token, place = tokens[at], context.place(tokens[at])
    try:
        written_out, added = latex.expanded(token.content, context.macros)
        context.passage.file.macro_characters += added
        limits.MACROS.check(context.passage.file.macro_characters)
        html = equation(context.page, written_out, token.type != "math_inline") if written_out.strip() else ""
    except InputError as error:
        if not token.meta.get("or_text") or isinstance(error, limits.LimitError):
            raise
        place.warn(f"this is shown as typed, since it cannot be set as math: {error}")
        return Markup("<pre>{}</pre>" if token.block else "{}").format(token.meta["or_text"])
    for warning in latex.warnings_about(token.content):
        place.warn(warning)
    return html


def _footnote(tokens: Sequence[Token], at: int, context: _Context) -> str:
    key = context.passage.start.file, tokens[at].meta["label"]
    return context.footnotes.opening(key) if tokens[at].nesting else context.footnotes.mark(key)


_RENDERERS: dict[str, Callable[[Sequence[Token], int, _Context], str]] = {
    "myst_role": _role,
    "colon_fence": _block,
    "math_inline": _math,
    "math_display": _math,
    "math_block": _math,
    "footnote_ref": _footnote,
    "footnote_reference_open": _footnote,
    "footnote_reference_close": lambda *_: "</div></div>",
    "table_open": lambda *_: '<div class="table" tabindex="0"><table>',
    "table_close": lambda *_: "</table></div>",
}


def _placed(tokens: Sequence[Token], at: int, _: object, env: MutableMapping[str, Any]) -> str:
    with env["context"].place(tokens[at]).blamed():
        return str(_RENDERERS[tokens[at].type](tokens, at, env["context"]))


@cache
def _renderer() -> RendererHTML:
    renderer = RendererHTML()
    renderer.rules.update(dict.fromkeys(_RENDERERS, _placed))  # type: ignore[arg-type]
    return renderer


def _split_at_equations(tokens: list[Token]) -> list[Token]:
    """A displayed equation ends its paragraph, since HTML allows no block inside one."""
    parted: list[Token] = []
    for at, token in enumerate(tokens):
        if all(child.type != "math_display" for child in token.children or ()):
            parted.append(token)
            continue
        in_paragraph, depth = at > 0 and tokens[at - 1].type == "paragraph_open", 0
        run: list[Token] = []
        for child in token.children or ():
            depth += child.nesting
            if child.type == "math_display" and in_paragraph and not depth:
                parted += [token.copy(children=run), tokens[at + 1], child, tokens[at - 1]]
                run = []
            else:
                run.append(child.copy(type="math_inline") if child.type == "math_display" else child)
        parted.append(token.copy(children=run))
    return parted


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
        children[-1].content = children[-1].content[: given.start()].rstrip()
    text = "".join(child.content for child in children if child.type != "myst_role").strip()
    anchor = page.unique_id(given[1] if given else re.sub(r"\W+", "-", text.lower()).strip("-") or "section")
    opening.attrSet("id", anchor)
    if opening.tag in ("h1", "h2"):
        page.headings.append(Heading(anchor, text))


def _render(text: str, context: _Context, inline: bool = False) -> Markup:
    tokens = _split_at_equations(parse(text, context.passage, inline))
    for at, token in enumerate(tokens):
        if token.type == "heading_open":
            _name_heading(token, tokens[at + 1], context.page)
            note_heading(context.page.source, context.passage.start.file, token, tokens[at + 1])
        place_targets(context.page.source, token, context.place)
        _keep_punctuation(token)
    html = _renderer().render(tokens, parser().options, {"context": context})
    return Markup(_EMPTY_PARAGRAPH.sub("", html))


def render_page(source: PageSource) -> Page:
    page = Page(source)
    macros: dict[str, latex.Macro] = {}
    footnotes = Footnotes(page)
    for section in source.sections:
        if section.text.strip():
            passage = Passage(FileState(roles_of(source.subject), blocks_of(source.subject)), section.start)
            page.sections.append(_render(section.text, _Context(page, macros, footnotes, passage)))
    return page
