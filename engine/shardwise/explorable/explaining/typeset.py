"""A value's formula as MathML, so that an equation on the page is the one that its number came from."""

from collections.abc import Callable

from shardwise import notation
from shardwise.explorable.drawing.canvas import escape
from shardwise.explorable.explaining.term import Term, simplified
from shardwise.explorable.explaining.tracing import Tracer, formula_of, named_steps
from shardwise.explorable.expression import Compiled
from shardwise.explorable.quantity import NotApplicable
from shardwise.explorable.scope import Scope

# What a page may ask for in place of a unit. The terms are of several expressions, joined by semicolons.
DISPLAYED, INLINE, TERMS = "displayed formula", "inline formula", "terms of formulas"
FORMS = (DISPLAYED, INLINE, TERMS)

_SUM, _QUOTIENT, _PRODUCT, _POWER, _ATOM = range(5)
_FENCES = {"round_up": "⌈⌉", "round_down": "⌊⌋", "abs": "||"}
_TIGHT = ' lspace="0" rspace="0"'


def _row(*parts: str) -> str:
    return f"<mrow>{''.join(parts)}</mrow>"


def _fenced(inside: str, fences: str = "()") -> str:
    rigid = "" if "<mfrac>" in inside else ' stretchy="false"'
    return _row(f"<mo{rigid}>{fences[0]}</mo>", inside, f"<mo{rigid}>{fences[1]}</mo>")


def _symbol(name: str) -> str:
    name = escape(name)
    base, _, subscript = name.partition("_")
    if subscript:
        return f'<msub data-sym="{name}"><mi>{base}</mi><mi>{subscript}</mi></msub>'
    return f'<mi data-sym="{name}">{name}</mi>'


def _edge(term: float, side: int) -> float:
    """The first (0) or last (-1) factor of a product, or the base of a power."""
    term = simplified(term)
    if isinstance(term, Term) and term.op in ("*", "**"):
        return _edge(term.operands[side if term.op == "*" else 0], side)
    return term


def _is_letter(term: float) -> bool:
    return isinstance(term, Term) and term.op == "symbol" and len(term.name.partition("_")[0]) == 1


def _times(left: float, right: float) -> str:
    """4BD needs no dots, but DP · C does."""
    before, after = _edge(left, -1), _edge(right, 0)
    is_bracketed = isinstance(after, Term) and after.op in "+-"
    if (_is_letter(before) or not isinstance(before, Term)) and (_is_letter(after) or is_bracketed):
        return "<mo>\u2062</mo>"
    return "<mo>·</mo>"


def _set(term: float, inline: bool, loosest: int = _SUM) -> str:
    """Typesets the term, in brackets if it binds less tightly than `loosest`."""
    markup, rank = _ranked(simplified(term), inline)
    return markup if rank >= loosest else _fenced(markup)


def _ranked(term: float, inline: bool) -> tuple[str, int]:
    if not isinstance(term, Term):
        return f"<mn>{notation.count(term)}</mn>", _ATOM if term >= 0 else _SUM
    if term.op == "symbol":
        return _symbol(term.name), _ATOM
    if term.op == "word":
        return f"<mtext>{escape(term.name)}</mtext>", _ATOM
    first, last = term.operands[0], term.operands[-1]
    match term.op:
        case "vanishing":
            return _ranked(0, inline)
        case "+":
            return _row(_set(first, inline), "<mo>+</mo>", _set(last, inline)), _SUM
        case "-":
            return _row(_set(first, inline), "<mo>−</mo>", _set(last, inline, _QUOTIENT)), _SUM
        case "*":
            left, right = _set(first, inline, _PRODUCT), _set(last, inline, _PRODUCT)
            return _row(left, _times(first, last), right), _PRODUCT
        case "/" if inline:
            above, below = _set(first, inline, _PRODUCT), _set(last, inline, _POWER)
            return _row(above, f"<mo{_TIGHT}>/</mo>", below), _QUOTIENT
        case "/":
            return f"<mfrac>{_set(first, inline)}{_set(last, inline)}</mfrac>", _POWER
        case "**" if last != 0.5:
            return f"<msup>{_set(first, inline, _ATOM)}{_set(last, inline=True)}</msup>", _POWER
        case "**" | "sqrt":
            return f"<msqrt>{_set(first, inline)}</msqrt>", _POWER
    listed = _row("<mo>,</mo>".join(_set(operand, inline) for operand in term.operands))
    if term.op in _FENCES:
        return _fenced(listed, _FENCES[term.op]), _ATOM
    return _row(f"<mo{_TIGHT}>{escape(term.op)}</mo>", _fenced(listed)), _ATOM


def _traced(tracer: Tracer, compiled: Compiled) -> tuple[float, str]:
    """The formula, and a remark if a factor of 1 makes its value vanish."""
    value = tracer.trace(compiled)
    if isinstance(value, str):
        raise NotApplicable("This is text, so it has no formula.")
    formula = formula_of(value)
    if isinstance(formula, Term) and formula.op == "vanishing" and isinstance(formula.operands[1], Term):
        cause = f"<math>{_set(formula.operands[1], inline=True)}<mo>=</mo><mn>1</mn></math>"
        return formula.operands[0], f"With {cause} {formula.name}."
    return formula, ""


def _formula(tracer: Tracer, compiled: Compiled, inline: bool) -> str:
    try:
        return _set(_traced(tracer, compiled)[0], inline)
    except NotApplicable:
        return f"<mtext>{notation.MISSING}</mtext>"


def _definition(tracer: Tracer, step: Term) -> str:
    formula = simplified(step.operands[0])
    sides = [step, formula] if isinstance(formula, Term) and formula.op != "vanishing" else [step]
    equation = "<mo>=</mo>".join(_set(side, inline=True) for side in sides)
    return f"<span><math>{equation}</math> = {escape(tracer.shown(step))}</span>"


def _terms(tracer: Tracer, formulas: list[Compiled]) -> str:
    """What each named step of an equation stands for in this state."""
    definitions, remarks = [], []
    for compiled in formulas:
        try:
            formula, remark = _traced(tracer, compiled)
        except NotApplicable as reason:
            remarks.append(escape(str(reason)))
            continue
        steps = [step for step in named_steps(formula) if step.name not in tracer.notation.familiar]
        definitions += [_definition(tracer, step) for step in steps]
        if remark:
            remarks.append(remark)
    listed = ", ".join(dict.fromkeys(definitions))
    return " ".join([*([f"Here {listed}."] if listed else []), *dict.fromkeys(remarks)])


def typesetter(scope: Scope, tracer: Tracer, source: str, form: str) -> Callable[[object], str]:
    """Takes the place of a compiled expression, and gives markup for the scope's present state."""
    formulas = [scope.compile(part)[0] for part in source.split(";")]
    if form == TERMS:
        return lambda _: _terms(tracer, formulas)
    return lambda _: _formula(tracer, formulas[0], inline=form == INLINE)
