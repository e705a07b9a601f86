"""A job, read from the files of Trainer, TRL, Accelerate, Axolotl, LLaMA-Factory or ms-swift."""

from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.common.read.reader import Reader, StackReading
from shardwise.frameworks.transformers.read.files import joining, roles
from shardwise.parallel.layout import TRANSFORMERS


def _read(found: Findings) -> None:
    # Every import asks whose a file is, and only this stack's need its tools and the Hub's models.
    from shardwise.frameworks.transformers.read import job

    job.read(found)


READER = Reader(
    "Hugging Face’s stack",
    TRANSFORMERS,
    roles.settings_in,
    _read,
    stack=StackReading(roles.title_of, joining.joined, roles.faint_settings_in),
)
