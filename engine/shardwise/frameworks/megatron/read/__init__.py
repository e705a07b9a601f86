"""A job, read from the settings and logs of Megatron-LM."""

from shardwise.frameworks.common.read.reader import Reader
from shardwise.frameworks.megatron import FRAMEWORK
from shardwise.frameworks.megatron.read import files, job
from shardwise.frameworks.megatron.settings import MEGATRON_KEYS

READER = Reader(FRAMEWORK.title, FRAMEWORK.key, files.settings_in, job.read, own_keys=MEGATRON_KEYS)
