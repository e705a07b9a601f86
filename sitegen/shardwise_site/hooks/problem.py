"""A problem that the page checks: its goals, a score against a par, and hints."""

from contextvars import ContextVar

from markupsafe import Markup

from shardwise.errors import InputError, look_up
from shardwise.explorable.units import with_unit
from shardwise_site.hooks.claims.condition import read_claim
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.live import value_html
from shardwise_site.hooks.plots.options import Options, read_options
from shardwise_site.hooks.when import condition_attributes
from shardwise_site.page import Page

_OPTIONS = ("score", "par", "best", "label")
# For each meaning of “best”, the signs of “no worse than” and “no better than”.
_SIGNS = {"least": ("<=", ">="), "most": (">=", "<=")}
_ROUNDING = 1e-9

# The conditions of the goals so far, while a problem's body is being rendered.
_goals: ContextVar[list[str] | None] = ContextVar("goals", default=None)


def _shown(page: Page, condition: str, words: Markup | str, style: str = "", unless: bool = False) -> Markup:
    attributes = condition_attributes(page, condition, negated=unless)
    return Markup('<span class="{}"{}>{}</span>').format(style, attributes, words)


def _compared(score: str, sign: str, par: str) -> str:
    """A tie stays a tie, whatever the rounding."""
    return f"({score}) {sign} ({par}) {'+' if sign == '<=' else '-'} {_ROUNDING} * abs({par})"


def _either(page: Page, condition: str, holds: Markup, fails: Markup, style: str = "") -> Markup:
    return _shown(page, condition, holds, style) + _shown(page, condition, fails, unless=True)


def _against_par(page: Page, options: Options, solved: str) -> tuple[Markup, Markup]:
    """What follows “Solved”, and what stands in its place until then."""
    label = options.texts.get("label", "")
    with options.reading("best") as best:
        no_worse, no_better = look_up("direction", best or "least", _SIGNS)
    with options.reading("score") as text:
        score, unit = with_unit(text)
        unit = unit or page.scope.unit_of(score)
        yours = Markup("{} {}").format(value_html(page, score, unit, "live"), label).strip()
    with options.reading("par") as par:
        best_score = value_html(page, par, unit, "live")
        # `shardwise check` then looks for a solution that beats the par.
        claim = f"{_compared(score, no_better, par)} where {solved}"
        page.claims.append(read_claim(page.scope, claim, options.places["par"], tuple(page.guards)))
        at_par = Markup(" at par, with {}").format(yours)
        off_par = Markup(" with {}. Par is {}").format(yours, best_score)
        waiting = Markup("Not solved yet. Par is {} {}").format(best_score, label).strip()
        hopeless = Markup("No solution. ") + value_html(page, f"why({par})", "text", "words")
        return (
            _either(page, _compared(score, no_worse, par), at_par, off_par),
            _either(page, f"defined({par})", waiting, hopeless),
        )


def _problem(hook: Hook, page: Page) -> Markup:
    options = read_options(hook.source, hook.place, _OPTIONS)
    if options.texts and not {"score", "par"} <= options.texts.keys():
        raise InputError("a problem with a score needs both :score: and :par:")
    if _goals.get() is not None:
        raise InputError("a problem cannot stand inside another")
    goals: list[str] = []
    outside = _goals.set(goals)
    try:
        body = hook.body(options.lines)
    finally:
        _goals.reset(outside)
    if not goals:
        raise InputError("a problem needs a goal: put a block such as :::{goal} cost < 100 inside it")
    solved = " and ".join(f"({goal})" for goal in goals)
    outcome, waiting = Markup(), Markup("Not solved yet")
    if options.texts:
        outcome, waiting = _against_par(page, options, solved)
    standing = _either(page, solved, Markup("✓ Solved") + outcome, waiting, "solved")
    page.styles.add("problem")
    return Markup(
        '<div class="box problem"><header><p class="title">{}</p>'
        '<p class="standing" role="status">{}</p></header>{}</div>'
    ).format(hook.inline(hook.argument or "Problem"), standing, body)


def _goal(hook: Hook, page: Page) -> Markup:
    goals = _goals.get()
    if goals is None:
        raise InputError("a {goal} belongs inside a {problem}, whose fence needs more colons than the goal's")
    if not hook.argument or not hook.source.strip():
        raise InputError("a goal needs a condition after its name, and its words on the next line")
    goals.append(hook.argument)
    mark = Markup('<span role="img" aria-label="{}">{}</span>').format
    met = _shown(page, hook.argument, mark("Met:", "✓"), "met")
    unmet = _shown(page, hook.argument, mark("Not met:", "○"), "unmet", unless=True)
    return Markup('<div class="goal">{}{}<div>{}</div></div>').format(met, unmet, hook.body())


def _hint(hook: Hook, page: Page) -> Markup:
    follows_one = hook.previous is not None and hook.previous.name == "hint"
    summary = hook.inline(hook.argument) if hook.argument else "Another hint" if follows_one else "Hint"
    return Markup('<details class="hint"><summary>{}</summary>{}</details>').format(summary, hook.body())


PROBLEM = HookRule(
    _problem,
    "::::{problem} Title",
    "A problem that is solved once its goals are met. It may open with :score:, :par:, :best: and :label:.",
)
GOAL = HookRule(_goal, ":::{goal} cost < 100", "One of a problem's goals, ticked while its condition holds.")
HINT = HookRule(_hint, ":::{hint}", "A folded hint. In a problem, each waits for the one before it.")
