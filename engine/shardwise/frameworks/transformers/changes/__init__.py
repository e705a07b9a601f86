"""What each tool can change about a run, and how it spells the change."""

from shardwise.frameworks.transformers.changes.axolotl import AxolotlChanges
from shardwise.frameworks.transformers.changes.llama_factory import LlamaFactoryChanges, LlamaFactoryV1Changes
from shardwise.frameworks.transformers.changes.swift import SwiftChanges
from shardwise.frameworks.transformers.changes.trainer import TrainerChanges
from shardwise.frameworks.transformers.changes.trl import TrlChanges
from shardwise.job import tools
from shardwise.job.job import Job

_BY_TOOL = {
    tools.TRAINER: TrainerChanges,
    tools.TRL: TrlChanges,
    tools.AXOLOTL: AxolotlChanges,
    tools.LLAMA_FACTORY: LlamaFactoryChanges,
    tools.LLAMA_FACTORY_V1: LlamaFactoryV1Changes,
    tools.SWIFT: SwiftChanges,
}


def tool_changes(job: Job) -> TrainerChanges:
    return _BY_TOOL[job.tool](job)
