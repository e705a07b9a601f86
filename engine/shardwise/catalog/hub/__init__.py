"""Models by their id on the Hugging Face Hub. The shapes ship with Shardwise, and nothing is fetched."""

from shardwise.catalog.hub.ids import hub_id_in, hub_id_of, hub_model, stored_bits, unknown_id
from shardwise.catalog.hub.table import HUB_IDS

__all__ = ["HUB_IDS", "hub_id_in", "hub_id_of", "hub_model", "stored_bits", "unknown_id"]
