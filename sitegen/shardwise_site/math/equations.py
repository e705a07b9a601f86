"""Equations in which \\formula{NAME} stands for the formula that the engine follows in the present state."""

import re

from markupsafe import Markup

from shardwise.errors import InputError, quoted
from shardwise.explorable.explaining.tracing import Tracer
from shardwise.explorable.explaining.typeset import DISPLAYED, INLINE, TERMS, typesetter
from shardwise_site.math.mathml import display_math, inline_math
from shardwise_site.page import Page

_FORMULA = re.compile(r"\\formula\s*\{([^{}]*)\}")
_MARKED = re.compile(r"<mtext[^>]*>¤(\d+)</mtext>")


def _live_element(page: Page, tag: str, source: str, form: str) -> Markup:
    shown = page.add_value(source, typesetter(page.scope, Tracer(page.scope), source, form), form)
    style = Markup(' class="terms"') if form == TERMS else ""
    element = Markup('<{0}{1} data-formula="{2}" data-slot="{3}">{4}</{0}>')
    return element.format(tag, style, source, shown.slot, Markup(shown.text))


def equation(page: Page, latex: str, displayed: bool) -> Markup:
    """A displayed one is followed by a line that says what its terms stand for."""
    sources: list[str] = []

    def mark(formula: re.Match[str]) -> str:
        sources.append(formula[1].strip())
        compiled, is_text = page.scope.compile(sources[-1])
        page.check_code(compiled)
        if is_text:
            raise InputError(f"{quoted(sources[-1])} is text, so it has no formula")
        return f"\\text{{¤{len(sources) - 1}}}"

    math = (display_math if displayed else inline_math)(_FORMULA.sub(mark, latex), tuple(page.meanings))
    if not sources:
        return math
    form = DISPLAYED if displayed else INLINE
    live = Markup(_MARKED.sub(lambda found: _live_element(page, "mrow", sources[int(found[1])], form), math))
    if not displayed:
        return live
    return Markup('<div class="derived">{}{}</div>').format(
        live, _live_element(page, "p", ";".join(sources), TERMS)
    )
