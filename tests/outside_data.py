"""Other people's files, which some tests read if they lie beside the checkout."""

from pathlib import Path

OUTSIDE_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
