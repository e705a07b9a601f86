"""The progress bar that Hugging Face's Trainer draws, among the others that tqdm draws in the same log."""

import re
from bisect import bisect_left
from typing import NamedTuple

# The start is plain text, which is far quicker to find in a long log.
_BAR = re.compile(
    r"%\|[^|\n]{0,400}\| *(\d{1,9})/(\d{1,9}) \[[\d:]+<[\d:?]+, *(?:(\d{1,9}\.\d+)|\?)(s/it|it/s)"
)
# Loading, tokenizing and evaluating have their own titles, or none. Only ms-swift gives training one.
_TITLE = re.compile(r"(?<!Train)(?<![\]\d]): +\d+$")
_TRAINING_LOSS = re.compile(r"\{'loss': ")
_TOTAL_STEPS = re.compile(r"Total optimization steps = ([\d,]{1,12})")


class Progress(NamedTuple):
    position: int
    step: int
    total: int
    step_time_s: float  # as tqdm smooths it; 0 before the first step ends


def _bars(text: str) -> list[Progress]:
    bars = []
    for found in _BAR.finditer(text):
        if not _TITLE.search(text[max(0, found.start() - 16) : found.start()]):
            rate = float(found[3] or 0)
            seconds = rate if found[4] == "s/it" or not rate else 1 / rate
            bars.append(Progress(found.start(), int(found[1]), int(found[2]), seconds))
    return bars


def training_progress(text: str) -> list[Progress]:
    """A bar is the training's if the log announces its length, or prints a training loss straight after."""
    announced = {int(total.replace(",", "") or 0) for total in _TOTAL_STEPS.findall(text)}
    losses = [found.start() for found in _TRAINING_LOSS.finditer(text)]
    bars = _bars(text) if announced or losses else []
    positions = [bar.position for bar in bars]
    before_losses = {bars[at - 1].total for loss in losses if (at := bisect_left(positions, loss))}
    return [bar for bar in bars if bar.total in (announced or before_losses)]
