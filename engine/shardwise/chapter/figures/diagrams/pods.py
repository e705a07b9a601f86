"""Pods, nodes or racks on the scale-out network: what each link carries in one layer's backward pass."""

from math import inf
from typing import NamedTuple

from shardwise.chapter.figures.parts.verdict import verdict_of
from shardwise.chapter.rooflines import words
from shardwise.chapter.rooflines.parallelism import mixed, pods
from shardwise.chapter.rooflines.setup import Setup
from shardwise.chapter.rooflines.transfers import transfers
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.highlight import counted, rect_path
from shardwise.explorable.figure import Drawn, Figure
from shardwise.notation import count, seconds, size, with_prefix

_BOX_TOP, _BOX_PX, _TRUNK_Y = 20, 62, 104


class _Clock(NamedTuple):
    what: str
    seconds: float
    style: str
    bytes: float | None = None  # that a chip sends


def _clocks(s: Setup) -> list[_Clock]:
    _, backward = transfers(s, "mixed")
    sent = {axis: sum(move.bytes for move in backward if move.axis == axis) for axis in ("DP", "TP")}
    # The FSDP ranks that share a domain. They gather and scatter, which is twice the forward traffic.
    inside = 2 * mixed.fsdp_seconds(s.but(DP=min(s.DP, s.domain / s.TP), domain=inf))
    between = pods.comms_seconds(s)
    tp_link = words.link(s) if s.TP <= s.domain else "both links"
    return [
        _Clock("matmuls", pods.math_seconds(s), "solid compute"),
        _Clock(f"TP’s activations, on {tp_link}", mixed.tp_seconds(s), "tint outline network", sent["TP"]),
        _Clock(
            f"FSDP’s shards, on {words.link(s)}",
            inside,
            "tint outline network",
            sent["DP"] if inside else 0.0,
        ),
        _Clock(f"gradients, between {words.domains(s)}", between, "solid network", between * s.W_dcn),
    ]


def _lattice(canvas: Canvas, s: Setup, centre: float) -> None:
    """A sketch of the fast link: a torus's grid, or chips on a switch."""
    xs, top = [centre + 15 * (i - 2.5) for i in range(6)], _BOX_TOP + 16
    if s.is_torus:
        ys = [top, top + 15, top + 30]
        wires = [f"M{xs[0] - 8:.1f} {y}h91" for y in ys] + [f"M{x:.1f} {top - 8}v46" for x in xs]
    else:
        xs, ys = xs[1:5], [top, top + 30]
        wires = [f"M{xs[0] - 8:.1f} {top + 15}h61"] + [f"M{x:.1f} {top}v30" for x in xs]
    canvas.path("".join(wires), "line network")
    canvas.path("".join([rect_path(x - 4, y - 4, 8, 8) for x in xs for y in ys]), "solid compute")


def _sketch(canvas: Canvas, s: Setup, total: int) -> None:
    slots = 3 if canvas.narrow else 5
    shown = max(2, min(total, slots))
    step = min(canvas.width / shown, 190)
    centres = [canvas.width / 2 + (i - (shown - 1) / 2) * step for i in range(shown)]
    stubs = ""
    for i, x in enumerate(centres):
        if total > slots and i == shown - 2:
            canvas.text(x, _BOX_TOP + 36, f"{count(total - slots + 1)} more", "small muted middle")
            continue
        stubs += f"M{x:.1f} {_BOX_TOP + _BOX_PX}V{_TRUNK_Y}"
        left, width = x - min(step - 4, 124) / 2, min(step - 4, 124)
        if i < total:
            name = f"{words.domain(s)} {total if i == shown - 1 else i + 1:,}"
            canvas.text(x, 13, name, "small muted middle")
            canvas.rect(left, _BOX_TOP, width, _BOX_PX, "panel", radius=6)
            _lattice(canvas, s, x)
        else:
            canvas.rect(left, _BOX_TOP, width, _BOX_PX, "line axis dashed", radius=6)
            canvas.text(x, _BOX_TOP + 36, "not needed", "small muted middle")
    trunk = f"M{centres[0] - 1:.1f} {_TRUNK_Y}H{centres[-1] + 1:.1f}"
    canvas.path(stubs + trunk, "line thick network" if total > 1 else "line axis dashed")
    network = f"{words.network(s).removeprefix('the ')}, {with_prefix(s.W_dcn, 'B/s')} a chip"
    canvas.text(
        canvas.width / 2, _TRUNK_Y + 16, network, "small middle " + ("network" if total > 1 else "muted")
    )


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    total, domain = round(pods.count(s)), words.domain(s)
    _sketch(canvas, s, total)
    fill = f"{count(s.N)} {'chip' if s.N == 1 else 'chips'} in {counted(total, domain)} of {count(s.domain)}"
    share = f"{count(pods.tokens_per_pod(s))} tokens a {domain}"
    if canvas.narrow:
        canvas.text(0, 146, fill, "small")
        canvas.text(0, 162, share, "small")
    else:
        canvas.text(canvas.width / 2, 141, f"{fill}; {share}", "middle")
    y, row_px, left = (190, 38, 0) if canvas.narrow else (174, 25, 290)
    canvas.text(0, y, "One layer’s backward pass", "strong")
    sent_x = canvas.width if canvas.narrow else left - 12
    canvas.text(sent_x, y, "a chip sends", "small muted end")
    clocks = _clocks(s)
    px_per_s = (canvas.width - left - 84) / max(clock.seconds for clock in clocks)
    for clock in clocks:
        y += row_px
        words_y = y - 17 if canvas.narrow else y
        canvas.text(0, words_y, clock.what, "small" if canvas.narrow else "")
        if clock.bytes is not None:
            canvas.text(sent_x, words_y, size(clock.bytes), "small muted end")
        length = max(clock.seconds * px_per_s, 1.5) if clock.seconds else 0
        if length:
            canvas.rect(left + 0.5, y - 11.5, length, 14, clock.style, 2, seconds=f"{clock.seconds:.6g}")
        text = seconds(clock.seconds) if length else "nothing"
        canvas.text(left + length + 6 if length else left, y, text, "small" if length else "small muted")
    verdict = verdict_of(clocks[0].seconds, clocks[-1].seconds)
    outcome = "hide behind" if verdict.colour == "compute" else "outlast"
    said = f"Gradients between {words.domains(s)} {outcome} the matmuls."
    if not clocks[-1].seconds:
        said = f"No gradients leave a {domain}."
    style = f"strong {verdict.colour}"
    canvas.text(0, y + 28, f"{verdict.sign} {said}", f"{style} small" if canvas.narrow else style)
    times = "; ".join(f"{clock.what}: {seconds(clock.seconds)}" for clock in clocks)
    return Drawn(y + 34, f"{fill}; {share}. In one layer’s backward pass, {times}. {said}")


PODS = Figure("pods", "What crosses which link", _draw, ("B", "DP", "TP", "domain", "W_dcn"))
