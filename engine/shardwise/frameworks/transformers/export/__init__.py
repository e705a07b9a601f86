"""One YAML file for `trl sft --config` or `trl dpo --config`."""

from shardwise.frameworks.common.framework import Export
from shardwise.frameworks.transformers.export import config, nearest

EXPORT = Export(config.FILE_NAME, "application/yaml", config.write, nearest.nearest)
