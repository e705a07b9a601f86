"""What a framework's folder provides: the jobs and layouts that it runs, how it runs them, and its export."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from shardwise.estimator.execution import Allocation, LayerExecution, Reserve, Transfer
from shardwise.job.job import COMMON_OPTIMIZERS, Job
from shardwise.job.objectives import LM
from shardwise.job.sentence import Sentence, with_keys
from shardwise.parallel.layout import Layout


class Objection(NamedTuple):
    # A whole sentence that starts with "It" or "Its". It has keys in backticks, and no user's text.
    wording: str
    # The layout's keys that stand in, for a layout that was dictated.
    instead: Mapping[str, Any] | None = None

    @property
    def reason(self) -> Sentence:
        return with_keys(self.wording)


Check = Callable[[Job, Layout], Objection | None]


class Rule(NamedTuple):
    """The search applies it as soon as it has chosen `keys`, so it must read no other key."""

    keys: frozenset[str]
    check: Check


def rule(*keys: str) -> Callable[[Check], Rule]:
    return lambda check: Rule(frozenset(keys), check)


class Menu(NamedTuple):
    """What the search may choose. It tries every mix that the rules allow, so keep it short.

    Degrees, microbatches, chunks and replicas are not listed: it tries all that the rules allow, with an
    `expert_tp` of 1 or `tp`. A pin may lie outside the menu. Where choices tie, the earlier one wins.
    """

    zero: tuple[int, ...]
    schedules: tuple[str, ...]  # for pp over 1; without a pipeline the schedule is always "1f1b"
    recompute: tuple[str, ...]
    recompute_modules: tuple[tuple[str, ...], ...]  # for "selective"; the first is its usual one
    offload: tuple[tuple[str, ...], ...] = ((),)
    chunked_loss: tuple[bool, ...] = (False,)
    dispatcher: tuple[str, ...] = ("alltoall",)  # for ep over 1; else it is always "alltoall"
    expert_overlap: tuple[bool, ...] = (False,)  # the same
    replicas: bool = True  # groups of ranks can each hold a whole copy
    recompute_layers: bool = False  # full recomputation can cover just as many layers as memory demands
    offload_layers: bool = False  # the same for offloaded activations, where recomputation is not full
    stage_layers: bool = False  # the stage with the output head can be given fewer layers


class Export(NamedTuple):
    file_name: str
    media_type: str
    # Paragraphs of lines, with the comments on how to launch. They follow the heading that all formats share.
    # For a dictated layout of a model that it cannot build, it leaves the model out and writes the rest.
    write: Callable[[Job, Layout], list[list[str]]]
    # The nearest job and layout that its file can state, where the framework runs more, and why they differ.
    nearest: Callable[[Job, Layout], tuple[Job, Layout, list[str]]] = lambda job, layout: (job, layout, [])


@dataclass(frozen=True, kw_only=True, eq=False)
class Framework:
    """The last five functions are those of `estimator.execution.Executor`."""

    key: str
    title: str
    release: str  # whose source it follows
    # Why it cannot run on this hardware or number of chips, or cannot build this model or optimizer.
    cluster_refusal: Callable[[Job], str | None]
    model_refusal: Callable[[Job], str | None]
    finetune_refusal: str | None  # why it is not planned for LoRA or QLoRA
    objectives: Collection[str] = (LM,)  # those whose passes its functions describe
    optimizers: Collection[str] = COMMON_OPTIMIZERS
    rules: tuple[Rule, ...]  # beyond those of `estimator.validity`, which every layout has met
    # Its ways of running a job, each searched on its own: the keys from which that search starts. Stated keys
    # win. `menu` sees them as stated, and `layers` may read a searched key as far as a variant settles it.
    variants: Callable[[Job], Sequence[Mapping[str, Any]]] = lambda job: ({},)
    menu: Callable[[Job], Menu]
    # For `estimate`: its usual value of any key, given a layout with the stated keys and dp. Stated keys win.
    defaults: Callable[[Job, Layout], Mapping[str, Any]]
    export: Export | None
    # Whether a layout's memory rests on its source alone, since no check or measured run has such a layout.
    memory_is_unchecked: Callable[[Job, Layout], bool] = lambda job, layout: False
    # For each of a stage's parameters, the bytes of unsharded gradient that `buffers` holds in every backward
    # pass. The search counts them early, so it reads only pp, the schedule and the number of microbatches.
    whole_gradient_bytes: Callable[[Job, Layout], float] = lambda job, layout: 0.0
    # Whether `states` and `transfers` take a context-parallel rank for one more data-parallel rank.
    shards_over_cp: bool = False
    cautions: Callable[[Job, Layout], Iterable[str]] = lambda job, layout: ()  # on what it does with a job

    layers: Callable[[Job, Layout], LayerExecution]
    states: Callable[[Job, Layout], tuple[Allocation, ...]]
    buffers: Callable[[Job, Layout], tuple[Allocation, ...]]
    transfers: Callable[[Job, Layout], tuple[Transfer, ...]]
    reserve: Callable[[Job], Reserve]

    def step_refusal(self, job: Job) -> str | None:
        """Why it is not planned for the job's passes, whatever the model."""
        if job.objective not in self.objectives:
            return f"Shardwise does not describe how it trains for the objective {job.objective}."
        if job.optimizer not in self.optimizers:
            return f"Shardwise does not describe how it runs the optimizer {job.optimizer}."
        return self.finetune_refusal if job.finetune else None

    def refusal(self, job: Job) -> str | None:
        return self.cluster_refusal(job) or self.step_refusal(job) or self.model_refusal(job)

    def objection(self, job: Job, layout: Layout) -> Objection | None:
        return next(filter(None, (rule.check(job, layout) for rule in self.rules)), None)
