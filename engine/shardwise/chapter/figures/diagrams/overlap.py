"""Three layers from the middle of a pass, as a compute lane and a network lane on one time axis."""

from typing import NamedTuple

from shardwise.chapter.figures.parts.verdict import draw_verdict, verdict_of
from shardwise.chapter.rooflines.parallelism import mixed
from shardwise.chapter.rooflines.schemes import SCHEMES
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.bars import Segment, block, legend
from shardwise.explorable.drawing.canvas import SMALL_PX, Canvas, text_width
from shardwise.explorable.drawing.chart import draw_x_axis
from shardwise.explorable.drawing.geometry import Box
from shardwise.explorable.drawing.readout import CrosshairStop, add_readout
from shardwise.explorable.drawing.scales import Axis, Scale
from shardwise.explorable.figure import Drawn, Figure
from shardwise.notation import percent, seconds

_LAYERS = 3
_LANE = 40
_MATMULS = Segment("matmuls", "compute", "tint")
_HIDDEN = Segment("hidden traffic", "network", "tint")
_EXPOSED = Segment("exposed traffic", "network", "hatched")


class _Transfer(NamedTuple):
    cargo: str
    ahead: int  # the layer that it serves, counted from the one being computed
    seconds: float


def _transfers(s: Setup) -> list[_Transfer]:
    if s.scheme == "mixed":
        weight_seconds = max(mixed.fsdp_seconds(s), mixed.dcn_seconds(s))
        return [_Transfer("weights", 1, weight_seconds), _Transfer("activations", 0, mixed.tp_seconds(s))]
    cargo, ahead = {"dp": ("gradients", 1), "fsdp": ("weights", 1), "tp": ("activations", 0)}[s.scheme]
    return [_Transfer(cargo, ahead, SCHEMES[s.scheme].comms_seconds(s))]


def _layer(offset: int) -> str:
    return f"n{offset:+d}".replace("-", "−") if offset else "n"


def _caption(canvas: Canvas, box: Box, colour: str, *wordings: str, plate: bool = False) -> None:
    """The first wording that fits in the box. A plate keeps it clear of hatching."""
    room = box.right - box.left - (14 if plate else 6)
    x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    if text := next((text for text in wordings if text_width(text, SMALL_PX) <= room), ""):
        if plate:
            width = text_width(text, SMALL_PX) + 4
            canvas.rect(x - width / 2, y - 7.5, width, 15, f"tint {colour}", 3)
        canvas.text(x, y + 4, text, f"small middle {colour}")


def _since_start(time: float) -> str:
    return seconds(time) if time else "0"


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    scheme, transfers, backward = SCHEMES[s.scheme], _transfers(s), s.scheme == "dp"
    math_seconds, comms_seconds = scheme.math_seconds(s), scheme.comms_seconds(s)
    period = max(math_seconds, comms_seconds)
    # No matmul needs a reduced gradient, so under DP compute runs on and waits once, at the end of the pass.
    pace = math_seconds if backward else period
    work = [(turn * pace, turn * pace + math_seconds) for turn in range(_LAYERS)]
    waits = [(end, start) for (_, end), start in zip(work, [pace, 2 * pace, _LAYERS * period], strict=True)]
    waits = [(start, end) for start, end in waits if end - start > period * 1e-9]

    left, compute_top, network_top = (0.0, 18.0, 82.0) if canvas.narrow else (64.0, 2.0, 50.0)
    time = Scale(Axis("", 0, _LAYERS * period, _since_start), left, canvas.width - 1)
    for name, top in (("compute", compute_top), ("network", network_top)):
        canvas.text(0, top - 6 if canvas.narrow else top + 24.5, name, "muted")
    for start, end in waits:
        box = Box(time(start), compute_top, time(end), compute_top + _LANE)
        canvas.rect(box.left, box.top + 0.5, box.right - box.left, _LANE - 1, "line axis dashed", mark="idle")
        _caption(canvas, box, "muted", "idle")
    readings = []
    row_px = (_LANE + 2) / len(transfers) - 2
    for turn, (start, end) in enumerate(work):
        layer = -turn if backward else turn
        box = Box(time(start), compute_top, time(end), compute_top + _LANE)
        block(canvas, box.left, box.top, max(box.right - box.left, 1), _LANE, _MATMULS)
        name = f"layer {_layer(layer)}"
        _caption(
            canvas, box, "compute", f"{name}, {'backward' if backward else 'forward'}", name, _layer(layer)
        )
        sent = turn * period
        for row, (cargo, ahead, duration) in enumerate(transfers):
            top = network_top + row * (row_px + 2)
            if not duration:
                continue
            box = Box(time(sent), top, time(sent + duration), top + row_px)
            block(canvas, box.left, top, max(box.right - box.left, 1), row_px, _HIDDEN)
            for idle_from, idle_until in waits:
                x, until = max(time(idle_from), box.left), min(time(idle_until), box.right)
                if until - x > 0.05:
                    block(canvas, x, top, until - x, row_px, _EXPOSED)
            served = _layer(layer + ahead)
            wordings = (f"{cargo} of layer {served}", f"{cargo} {served}", cargo, served)
            _caption(canvas, box, "network", *wordings, plate=bool(waits))
        values = [seconds(math_seconds), *[seconds(transfer.seconds) for transfer in transfers]]
        heading = f"layer {_layer(layer)}, from {_since_start(start)}"
        readings.append(
            CrosshairStop(time((start + end) / 2), 0, heading, [*values, seconds(period - math_seconds)])
        )
    if not comms_seconds:
        _caption(
            canvas, Box(left, network_top, time.end, network_top + _LANE), "muted", "one chip sends nothing"
        )

    bottom = network_top + _LANE + 6
    draw_x_axis(canvas, time, bottom, 76)
    series = [("matmuls", "compute"), *[(cargo, "network") for cargo, _, _ in transfers], ("exposed", "")]
    add_readout(canvas, Box(left, compute_top, time.end, bottom), series, readings)
    verdict = verdict_of(math_seconds, comms_seconds)
    if waits:
        idle = percent(1 - math_seconds / period)
        verdict = verdict._replace(detail=f"{verdict.detail}, so the chips idle for {idle} of the time")
    return Drawn(
        draw_verdict(canvas, legend(canvas, left, bottom + 28, (_HIDDEN, _EXPOSED)), verdict),
        f"{scheme.title} is {verdict.words}: a layer’s matmuls take {seconds(math_seconds)} and its traffic"
        f" {seconds(comms_seconds)}, which leaves {seconds(period - math_seconds)} exposed.",
    )


OVERLAP = Figure("overlap", "Traffic behind compute", _draw, ("scheme", "B", "DP", "TP", "axes", "M_TP"))
