"""The blocks that layers are made of, one file a kind. Each yields operators, and all else follows."""

from shardwise.catalog.blocks.compressor import compressor
from shardwise.catalog.blocks.experts import experts
from shardwise.catalog.blocks.extra_projection import extra_projection
from shardwise.catalog.blocks.gated_linear_attention import gated_linear_attention
from shardwise.catalog.blocks.grouped_query_attention import grouped_query_attention
from shardwise.catalog.blocks.indexer import indexer
from shardwise.catalog.blocks.latent_attention import latent_attention
from shardwise.catalog.blocks.linear_attention import linear_attention
from shardwise.catalog.blocks.low_rank_attention import low_rank_attention
from shardwise.catalog.blocks.mamba import mamba
from shardwise.catalog.blocks.mlp import dense_mlp
from shardwise.catalog.blocks.operator import Block
from shardwise.catalog.blocks.short_convolution import short_convolution

# A block yields nothing in a layer that does not have it. The last operator of each list is its output.
MIXERS: tuple[Block, ...] = (
    extra_projection,
    compressor,
    indexer,
    grouped_query_attention,
    latent_attention,
    low_rank_attention,
    linear_attention,
    gated_linear_attention,
    short_convolution,
    mamba,
)
FEED_FORWARDS: tuple[Block, ...] = (dense_mlp, experts)
