"""Every figure that a page can show, by name."""

from shardwise.figures.board import BOARD
from shardwise.figures.explorer import EXPLORER
from shardwise.figures.figure import Figure
from shardwise.figures.layer import LAYER
from shardwise.figures.meter import METERS
from shardwise.figures.nodes import NODES
from shardwise.figures.pipeline import PIPELINE
from shardwise.figures.pods import PODS
from shardwise.figures.ring import RING
from shardwise.figures.routing import ROUTING
from shardwise.figures.shards import SHARDS

_ALL = (
    BOARD,
    *METERS,
    PIPELINE,
    NODES,
    LAYER,
    SHARDS,
    EXPLORER,
    RING,
    ROUTING,
    PODS,
)

FIGURES: dict[str, Figure] = {figure.name: figure for figure in _ALL}
