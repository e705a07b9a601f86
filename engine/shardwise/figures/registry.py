"""Every figure that a page can show, by name."""

from shardwise.figures.board import BOARD
from shardwise.figures.figure import Figure
from shardwise.figures.meter import METERS
from shardwise.figures.nodes import NODES
from shardwise.figures.pipeline import PIPELINE

_ALL = (
    BOARD,
    *METERS,
    PIPELINE,
    NODES,
)

FIGURES: dict[str, Figure] = {figure.name: figure for figure in _ALL}
