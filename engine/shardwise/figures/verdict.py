"""How figures say which clock is slower: a sign, words and a colour, never the colour alone."""

from typing import NamedTuple

from shardwise import notation
from shardwise.roofline.quantity import at_least


class Verdict(NamedTuple):
    sign: str
    words: str
    colour: str
    detail: str

    @property
    def label(self) -> str:
        return f"{self.sign} {self.words}"


def verdict_of(math_seconds: float, comms_seconds: float) -> Verdict:
    ratio = comms_seconds / math_seconds
    detail = f"traffic takes {notation.times(ratio)} the compute" if ratio else "no traffic"
    if at_least(math_seconds, comms_seconds):
        return Verdict("✓", "compute-bound", "compute", detail)
    return Verdict("✗", "communication-bound", "network", detail)
