"""A job, read from the settings and logs of MaxText."""

from shardwise.frameworks.common.read.reader import Reader
from shardwise.frameworks.maxtext import FRAMEWORK
from shardwise.frameworks.maxtext.read import files, job

READER = Reader(FRAMEWORK.title, FRAMEWORK.key, files.settings_in, job.read)
