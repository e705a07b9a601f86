"""A job, read from the files of Trainer, TRL, Accelerate, Axolotl, LLaMA-Factory or ms-swift."""

from shardwise.frameworks.common.read.reader import Reader, StackReading
from shardwise.frameworks.transformers.read import job
from shardwise.frameworks.transformers.read.files import joining, roles
from shardwise.parallel.layout import TRANSFORMERS

READER = Reader(
    "Hugging Face’s stack",
    TRANSFORMERS,
    roles.settings_in,
    job.read,
    stack=StackReading(roles.title_of, joining.joined, roles.faint_settings_in),
)
