"""A job, read from the settings and logs of torchtitan."""

from shardwise.frameworks.common.read.reader import Reader
from shardwise.frameworks.torchtitan import FRAMEWORK
from shardwise.frameworks.torchtitan.read import files, job

READER = Reader(FRAMEWORK.title, FRAMEWORK.key, files.settings_in, job.read)
