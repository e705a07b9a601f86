"""Markdown to tokens: CommonMark with tables, footnotes, hooks and math."""

import re
from functools import cache

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.parser_block import RuleFuncBlockType
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.colon_fence import colon_fence_plugin
from mdit_py_plugins.myst_role.index import myst_role

from shardwise_site.markdown import limits
from shardwise_site.markdown.syntax import comments, footnotes, lint, math, tables
from shardwise_site.markdown.syntax.passage import FileState, Passage, inline_place, passage_of

__all__ = ["FileState", "Passage", "parse", "parser"]

_ENDS_A_PARAGRAPH = ["paragraph", "reference", "blockquote", "list"]
# The parser follows brackets only 20 deep, and is slow to find that it cannot follow these.
_BRACKET = r"\[(?!(?:[^\[\]`$\\]{0,20}+\[){20})"
_LINK, _IMAGE, _ROLE = re.compile(_BRACKET), re.compile(f"!{_BRACKET}"), re.compile(r"\{")


def _counting_depth(rule: RuleFuncBlockType) -> RuleFuncBlockType:
    """Past its own limit, markdown-it drops the rest of the text without a word."""

    def nested(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        if silent:
            return rule(state, start, end, True)
        passage, first = passage_of(state), len(state.tokens)
        if passage.depth >= limits.NESTING.most and rule(state, start, end, True):
            raise passage.start.below(start).error(limits.NESTING.error())
        passage.depth += 1
        found = rule(state, start, end, False)
        passage.depth -= 1
        for token in state.tokens[first:]:
            if token.type == "colon_fence":
                token.meta["depth"] = token.meta.get("depth", 0) + 1
        return found

    return nested


def _placing(rule: RuleFuncInlineType, opening: re.Pattern[str]) -> RuleFuncInlineType:
    """markdown-it gives lines to blocks only."""

    def placed(state: StateInline, silent: bool) -> bool:
        at, first = state.pos, len(state.tokens)
        if not opening.match(state.src, at) or not rule(state, silent):
            return False
        file = passage_of(state).file
        for token in state.tokens[first : first + 2]:
            token.meta.setdefault("place", inline_place(state, at))
            file.address_bytes += sum(len(str(value)) for value in token.attrs.values())
        if file.address_bytes > limits.FILE_BYTES.most:
            raise inline_place(state, at).error(limits.FILE_BYTES.error())
        return True

    return placed


@cache
def _inline_parser() -> MarkdownIt:
    """It is apart from the blocks' parser, whose limit on nesting would make a run of brackets slow."""
    inline = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
    rules = inline.inline.ruler
    rules.at("link", _placing(rules_inline.link, _LINK))
    rules.at("image", _placing(rules_inline.image, _IMAGE))
    rules.after("text", "role", _placing(myst_role, _ROLE))
    rules.after("role", "dollars", math.dollars)
    rules.after("dollars", "brackets", math.brackets)
    rules.after("brackets", "comment", comments.inline_comment)
    rules.after("comment", "footnote", footnotes.mark)
    rules.after("footnote", "lint", lint.lint_text)
    return inline


def _parse_inlines(state: StateCore) -> None:
    passage, inline = passage_of(state), _inline_parser()
    for token in state.tokens:
        if token.type == "inline":
            passage.paragraph = passage.place(token)
            with passage.paragraph.blamed():
                limits.PARAGRAPH.check(limits.text_length(token.content))
            token.children = inline.inline.parse(token.content, inline, state.env, [])


@cache
def parser() -> MarkdownIt:
    # A list takes two of markdown-it's levels.
    options = {"html": False, "typographer": True, "maxNesting": 2 * limits.NESTING.most + 2}
    blocks = MarkdownIt("commonmark", options).enable(["table", "smartquotes"]).use(colon_fence_plugin)
    rules = blocks.block.ruler
    rules.at("table", tables.table, {"alt": ["paragraph", "reference"]})
    rules.at("blockquote", _counting_depth(rules_block.blockquote), {"alt": _ENDS_A_PARAGRAPH})
    rules.at("list", _counting_depth(rules_block.list_block), {"alt": _ENDS_A_PARAGRAPH[:-1]})
    rules.before("table", "math", math.displayed, {"alt": _ENDS_A_PARAGRAPH})
    rules.before("table", "comment", comments.block_comment, {"alt": _ENDS_A_PARAGRAPH})
    rules.before(
        "reference", "footnote", _counting_depth(footnotes.note), {"alt": ["paragraph", "reference"]}
    )
    blocks.core.ruler.at("inline", _parse_inlines)
    blocks.core.ruler.after("inline", "math", math.fenced)
    blocks.core.ruler.after("math", "lint", lint.lint_blocks)
    return blocks


def parse(text: str, passage: Passage, inline: bool = False) -> list[Token]:
    environment = {"passage": passage, "references": passage.file.references}
    return (parser().parseInline if inline else parser().parse)(text, environment)
