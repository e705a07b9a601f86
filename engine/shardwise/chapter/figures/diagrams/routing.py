"""Tokens on their way to their experts, and the traffic that a sample of them makes, beside the formula."""

from shardwise.chapter.figures.parts.routing_map import draw_domains, draw_torus
from shardwise.chapter.rooflines import routes, words
from shardwise.chapter.rooflines.parallelism import ep
from shardwise.chapter.rooflines.routes import ExpertPlacement
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.highlight import counted, highlighted, status_line
from shardwise.explorable.figure import Drawn, Figure
from shardwise.notation import number
from shardwise.parallel.torus import longest_side

_TOKENS = 6


def _says(s: Setup, spread: ExpertPlacement, token: int, experts: tuple[int, ...]) -> str:
    chips = spread.chips_for(experts)
    start = f"Token {token + 1} needs {counted(len(set(chips)), 'chip' if s.is_torus else 'GPU')}: "
    near, far = routes.copies(spread, experts)
    if not s.is_torus:
        return f"{start}{counted(len(near), 'near copy', 'near copies')}, {len(far)} far."
    if spread.domains > 1:
        return f"{start}{counted(len(far), 'far copy', 'far copies')}."
    side = round(ep.side(s))
    return f"{start}{counted(sum(routes.hops(chip, side) for chip in chips), 'hop')} across."


def _rows(s: Setup, spread: ExpertPlacement) -> list[tuple[str, str, list[float]]]:
    """What is counted, the style of its line, and the sampled mean, the formula and the book's rule."""
    used = round(s.k_r)
    sampled = routes.sample(spread, used)
    far = [sampled.far, ep.far_copies(s), ep.far_copies(s, ep.book_reach)]
    far_row = (f"far copies, between {words.domains(s)}", "network thick", far)
    if not s.is_torus:
        near = [sampled.near, ep.near_copies(s), ep.near_copies(s, ep.book_reach)]
        return [(f"near copies, on {words.link(s)}", "experts", near), far_row]
    side = round(ep.side(s))
    # A copy goes a quarter of the way round on average, which is where ep.comms_time gets its side/4.
    formula = s.k_r * side / 4 if side > 1 else 0.0
    hops = [routes.mean_hops(spread, used, side), formula, formula]
    return [(f"hops along a side of {side:,}", "experts", hops), far_row]


def _table(canvas: Canvas, s: Setup, spread: ExpertPlacement, y: float) -> str:
    tokens = routes.sample(spread, round(s.k_r)).tokens
    columns = (222, 280, 328) if canvas.narrow else (440, 560, 680)
    heads = ("sampled", "formula", "book") if canvas.narrow else ("sampled", "formula", "the book’s rule")
    canvas.text(0, y, f"Mean of {tokens} tokens", "small muted")
    for x, head in zip(columns, heads, strict=True):
        canvas.text(x, y, head, "small muted end")
    canvas.line(0, y + 6, canvas.width, y + 6, "grid")
    said = []
    for row, (name, style, values) in enumerate(_rows(s, spread), 1):
        baseline = y + 2 + 21 * row
        canvas.line(0, baseline - 4, 14, baseline - 4, style)
        canvas.text(20, baseline, name, "small" if canvas.narrow else "")
        for x, value, weight in zip(columns, values, ("strong", "strong", "muted"), strict=True):
            canvas.text(x, baseline, number(value), f"{weight} end", mean=f"{value:.6g}")
        said.append(f"{name}: {number(values[0])} sampled, {number(values[1])} by the formula")
    return f"Over {tokens} tokens, a token averages {'; '.join(said)}."


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    spread = ExpertPlacement(round(s.E_r), round(s.EP), round(ep.domains(s)))
    tokens = routes.picks(spread.experts, round(s.k_r))[:_TOKENS]
    pitch = 44 if canvas.narrow else 34
    canvas.text(0, pitch / 2 + 3, "token", "small muted")
    says = [_says(s, spread, token, experts) for token, experts in enumerate(tokens)]
    for token, words_for_it in enumerate(says):
        x, radius = 42 + (token + 0.5) * pitch, pitch / 2 - 3
        with canvas.group(highlighted("spot chip", not token), lights=f"token{token}", says=words_for_it):
            canvas.rect(x - radius, 2, 2 * radius, 2 * radius, "", radius=radius)
            canvas.text(x, radius + 6, str(token + 1), "small middle")
    top = pitch + 6
    if s.is_torus and spread.domains == 1:
        side = round(ep.side(s))
        rows = longest_side(spread.chips // side, max(1, round(s.axes) - 1))
        shape = (side, rows, spread.chips // (side * rows))
        bottom = draw_torus(canvas, top, spread, shape, tokens)
        sides = " × ".join(f"{length:,}" for length in shape if length > 1)
        where = f"in a torus of {sides}" if rows > 1 else "in a ring" if side > 1 else "alone"
    else:
        bottom = draw_domains(canvas, top, spread, tokens, words.domain(s))
        where = f"in {counted(spread.domains, words.domain(s))}"
    uneven = ", unevenly," if s.E_r % s.EP or s.EP % spread.domains else ""
    layout = (
        f"{counted(s.E_r, 'expert')}{uneven} on {counted(s.EP, 'chip' if s.is_torus else 'GPU')} {where}."
    )
    canvas.text(0, bottom + 16, layout, "small muted")
    if canvas.narrow:
        bottom += 16
        status_line(canvas, 0, bottom + 16, says[0], "token", "small")
    else:
        status_line(canvas, 58 + _TOKENS * pitch, pitch / 2 + 3, says[0], "token", "")
        canvas.text(
            canvas.width, bottom + 16, "From the outlined chip to those with its experts.", "small muted end"
        )
    return Drawn(bottom + 96, f"{layout} {_table(canvas, s, spread, bottom + 44)}")


ROUTING = Figure("routing", "Where a token goes", _draw, ("EP", "k", "E", "axes"))
