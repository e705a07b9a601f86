"""A job, read from a DeepSpeed config. The keys are those of DeepSpeed 0.20, and of earlier releases."""

from shardwise.frameworks.common.read.reader import LibraryReading, Reader
from shardwise.frameworks.deepspeed.read import job
from shardwise.parallel.layout import GENERIC

READER = Reader(
    "DeepSpeed",
    GENERIC,
    job.settings_in,
    job.read,
    LibraryReading(
        job.read_sharding, job.read_rest, switch_setting="deepspeed", config_setting="deepspeed_config"
    ),
)
