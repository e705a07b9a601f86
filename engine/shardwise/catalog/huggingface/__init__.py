"""Models from Hugging Face config.json files."""

from shardwise.catalog.huggingface.importer import model_from_config

__all__ = ["model_from_config"]
