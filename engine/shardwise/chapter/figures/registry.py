"""Every figure that a page can show, by name."""

from shardwise.chapter.figures.charts.batch_sweep import BATCH_SWEEP
from shardwise.chapter.figures.charts.board import BOARD
from shardwise.chapter.figures.charts.expert_cost import EXPERT_COST
from shardwise.chapter.figures.charts.map import MAP
from shardwise.chapter.figures.charts.memory import MEMORY
from shardwise.chapter.figures.charts.meter import METERS
from shardwise.chapter.figures.charts.roofline import ROOFLINE
from shardwise.chapter.figures.charts.scaling import SCALING
from shardwise.chapter.figures.charts.split import SPLIT
from shardwise.chapter.figures.charts.stakes import STAKES
from shardwise.chapter.figures.charts.tp_limit import TP_LIMIT
from shardwise.chapter.figures.diagrams.explorer import EXPLORER
from shardwise.chapter.figures.diagrams.layer import LAYER
from shardwise.chapter.figures.diagrams.nodes import NODES
from shardwise.chapter.figures.diagrams.overlap import OVERLAP
from shardwise.chapter.figures.diagrams.pods import PODS
from shardwise.chapter.figures.diagrams.ring import RING
from shardwise.chapter.figures.diagrams.routing import ROUTING
from shardwise.chapter.figures.diagrams.shards import SHARDS
from shardwise.chapter.figures.estimated import ESTIMATED
from shardwise.explorable.figure import Figure

_ALL = (
    STAKES,
    BOARD,
    *METERS,
    SCALING,
    ROOFLINE,
    OVERLAP,
    MEMORY,
    TP_LIMIT,
    SPLIT,
    BATCH_SWEEP,
    MAP,
    EXPERT_COST,
    NODES,
    LAYER,
    SHARDS,
    EXPLORER,
    RING,
    ROUTING,
    PODS,
    *ESTIMATED,
)

FIGURES: dict[str, Figure] = {figure.name: figure for figure in _ALL}
