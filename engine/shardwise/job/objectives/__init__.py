"""What a model is trained for, one file each. An objective gives a step's passes, of which one trains."""

from collections.abc import Callable

from shardwise.catalog.model import Model
from shardwise.job.finetune import Finetune
from shardwise.job.objectives import dpo, lm
from shardwise.job.passes import Pass

LM, DPO = "lm", "dpo"
OBJECTIVES: dict[str, Callable[[Model, Finetune | None, str | None], tuple[Pass, ...]]] = {
    LM: lm.passes,
    DPO: dpo.passes,
}
