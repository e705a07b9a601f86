"""Every figure that a page can show, by name."""

from shardwise.figures.batch_sweep import BATCH_SWEEP
from shardwise.figures.board import BOARD
from shardwise.figures.bridge import BRIDGE_MEMORY, BRIDGE_TIME
from shardwise.figures.expert_cost import EXPERT_COST
from shardwise.figures.explorer import EXPLORER
from shardwise.figures.figure import Figure
from shardwise.figures.layer import LAYER
from shardwise.figures.map import MAP
from shardwise.figures.memory import MEMORY
from shardwise.figures.meter import METERS
from shardwise.figures.nodes import NODES
from shardwise.figures.overlap import OVERLAP
from shardwise.figures.pipeline import PIPELINE
from shardwise.figures.pods import PODS
from shardwise.figures.ring import RING
from shardwise.figures.roofline import ROOFLINE
from shardwise.figures.routing import ROUTING
from shardwise.figures.scaling import SCALING
from shardwise.figures.shards import SHARDS
from shardwise.figures.split import SPLIT
from shardwise.figures.tp_limit import TP_LIMIT

_ALL = (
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
    PIPELINE,
    NODES,
    LAYER,
    SHARDS,
    EXPLORER,
    RING,
    ROUTING,
    PODS,
    BRIDGE_TIME,
    BRIDGE_MEMORY,
)

FIGURES: dict[str, Figure] = {figure.name: figure for figure in _ALL}
