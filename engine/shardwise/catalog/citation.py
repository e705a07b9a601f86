"""Where a figure comes from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Citation:
    """A citation. `estimate` marks a figure that nobody measured or published for this very part."""

    text: str
    estimate: bool = False
