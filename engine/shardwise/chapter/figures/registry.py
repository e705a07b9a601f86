"""Every figure that a page can show, by name."""

from shardwise.chapter.figures.batch_sweep import BATCH_SWEEP
from shardwise.chapter.figures.board import BOARD
from shardwise.chapter.figures.bridge import BRIDGE_MEMORY, BRIDGE_TIME
from shardwise.chapter.figures.expert_cost import EXPERT_COST
from shardwise.chapter.figures.explorer import EXPLORER
from shardwise.chapter.figures.layer import LAYER
from shardwise.chapter.figures.map import MAP
from shardwise.chapter.figures.memory import MEMORY
from shardwise.chapter.figures.meter import METERS
from shardwise.chapter.figures.nodes import NODES
from shardwise.chapter.figures.overlap import OVERLAP
from shardwise.chapter.figures.pipeline import PIPELINE
from shardwise.chapter.figures.pods import PODS
from shardwise.chapter.figures.ring import RING
from shardwise.chapter.figures.roofline import ROOFLINE
from shardwise.chapter.figures.routing import ROUTING
from shardwise.chapter.figures.scaling import SCALING
from shardwise.chapter.figures.shards import SHARDS
from shardwise.chapter.figures.split import SPLIT
from shardwise.chapter.figures.tp_limit import TP_LIMIT
from shardwise.explorable.figure import Figure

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
