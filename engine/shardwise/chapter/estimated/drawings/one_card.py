"""Fine-tuning on one card, as Hugging Face's stack really does it: from all the weights down to QLoRA."""

from dataclasses import replace
from functools import lru_cache

from shardwise.chapter.estimated.drawings.memory_bars import MemoryRow, draw_rows
from shardwise.chapter.estimated.jobs import workload
from shardwise.chapter.rooflines.setup import Setup
from shardwise.errors import InputError
from shardwise.estimator.memory.peak import Memory, capacity, peak_memory
from shardwise.estimator.workload import Workload
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.figure import Drawn
from shardwise.explorable.quantity import NotApplicable
from shardwise.frameworks import framework_named
from shardwise.job.finetune import LORA, QLORA, Finetune
from shardwise.job.job import Job
from shardwise.planner.defaults import complete_layout

_ROWS = (
    ("Full fine-tune", None, "none"),
    ("LoRA", Finetune(LORA), "none"),
    ("LoRA, recomputing", Finetune(LORA), "full"),
    ("QLoRA, recomputing", Finetune(QLORA), "full"),
)


@lru_cache(maxsize=16)
def _held(job: Job, recompute: str) -> tuple[Memory, float]:
    """The peak, and the most that fits. The textbook's count serves where Transformers cannot run."""
    work = Workload(job.pinned(framework="transformers", zero=0, microbatch=1, recompute=recompute))
    try:
        layout = complete_layout(work).layout
    except InputError as error:
        raise NotApplicable(f"The planner refuses this job: {error}.") from error
    framework = framework_named(layout.framework)
    return peak_memory(work, framework, layout).memory, capacity(work.job, framework).chip


def draw(canvas: Canvas, s: Setup) -> Drawn:
    # From the second microbatch on, the gradients are held beside the activations.
    job = workload(s, 1, s.T, 2).job
    found = {name: _held(replace(job, finetune=finetune), recompute) for name, finetune, recompute in _ROWS}
    limit = min(most for _, most in found.values())
    rows = [MemoryRow(name, memory) for name, (memory, _) in found.items()]
    return draw_rows(canvas, rows, limit, 1.02 * max(found["LoRA"][0].total, 3 * limit))
