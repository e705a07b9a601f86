"""A plan as a Python module: the settings, a recipe for torchtitan's launcher, and the launch command."""

import json
from collections.abc import Iterator
from dataclasses import replace
from textwrap import indent

from shardwise.frameworks.common.comments import comment, job_title
from shardwise.frameworks.torchtitan.execution.activations import policy_of
from shardwise.frameworks.torchtitan.execution.loss import LOSS_CHUNKS
from shardwise.frameworks.torchtitan.execution.pipeline import SPLIT_BACKWARD
from shardwise.frameworks.torchtitan.export.imports import imports_for
from shardwise.frameworks.torchtitan.export.mock_data import MOCK_DATA
from shardwise.frameworks.torchtitan.export.model_config import model_config
from shardwise.frameworks.torchtitan.export.parallelism import settings
from shardwise.frameworks.torchtitan.model.families import (
    DEEPSEEK_V4,
    family,
    sliding_layers,
    uses_flex,
    uses_ulysses,
)
from shardwise.frameworks.torchtitan.mxfp8 import converters
from shardwise.frameworks.torchtitan.python_text import call
from shardwise.frameworks.torchtitan.releases import is_older
from shardwise.frameworks.torchtitan.rules.layouts import RULES
from shardwise.frameworks.torchtitan.rules.models import model_refusal
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout
from shardwise.parallel.torus import divisors

MODULE = "torchtitan_plan"
_LIKE_OLDER_SELECTIVE = ("layernorm", "mlp", "shared_experts")
_FLASH_ATTENTION = {"hopper": "FlashAttention 3", "blackwell": "FlashAttention 4"}


def _context_parallel(job: Job, layout: Layout) -> list[str]:
    model, flex = job.model, uses_flex(job, layout)
    ulysses = uses_ulysses(model, layout.tp, layout.cp)
    prefix = "Ulysses" if ulysses else "AllGatherKV"
    kernels = ["FlexInnerAttention" if flex else "VarlenInnerAttention"]
    if flex and sliding_layers(model):
        kernels.append("SlidingWindowFlexInnerAttention")
    swaps = [f"{kernel}: {prefix}{kernel}" for kernel in kernels]
    if model.mla:
        swaps = [f"MLAAttention: {prefix}MLA{'' if ulysses else 'Flex'}Attention"]
    if model.linear:
        delta_rule = "InnerKDA" if model.mla else "InnerGDN"
        swaps.append(f"{delta_rule}: ContextParallel{delta_rule}")
    return [
        "kernels = {\n" + "".join(f"    {swap},\n" for swap in swaps) + "}",
        "model = ContextParallelTransform(inner_attention_map=kernels).transform(model)",
        "" if ulysses else "parallelism.context_parallel_load_balancer = HeadTailCPLoadBalancer.Config()",
    ]


def _recipe(job: Job, layout: Layout) -> str:
    statements = ["model = model_config()", *(_context_parallel(job, layout) if layout.cp > 1 else ())]
    if layout.dispatcher == "deepep":
        routed = f"num_max_tokens_per_rank={layout.microbatch * job.seq_len // (layout.cp * layout.tp)}"
        swap = call("model = TokenDispatcherTransform", "dispatcher=DeepEPTokenDispatcher", routed)
        statements.append(f"{swap}.transform(model)")
    if layout.is_quantized:
        statements += converters(job.model)
    if layout.schedule in SPLIT_BACKWARD:
        statements += [
            "# This schedule goes backward twice through each compiled region.",
            "torch._functorch.config.donated_buffer = False",
        ]
    loss = "CrossEntropyLoss.Config(global_vocab_size=model.vocab_size)"
    if layout.chunked_loss:
        loss = call("ChunkedLossWrapper.Config", f"num_chunks={LOSS_CHUNKS}", f"loss_fn={loss}")
    # A CUDA graph needs to know how many sequences a microbatch can hold.
    documents = f"max_num_documents={layout.microbatch}" if layout.cuda_graphs else ""
    trainer = call(
        "return Trainer.Config",
        "model=model",
        "parallelism=parallelism",
        "training=training",
        "activation_remat=activation_remat",
        f"loss={loss}",
        'optim=Optim.Config(optimizer=OptimizersContainer.Config(optimizers=[AdamW.Config(pattern=".*")]))',
        'debug=DebugConfig(distinct_seed_mesh_axes=["pp", "dp_shard"])' if layout.offload else "",
        "tokenizer=MockTokenizer.Config(vocab_size=model.vocab_size)",
        f"dataloader=MockData.Config({documents})",
    )
    return "def recipe():\n" + indent("\n".join(filter(None, [*statements, trainer])), "    ")


def _packages(job: Job, layout: Layout) -> Iterator[str]:
    is_v4 = family(job.model) == DEEPSEEK_V4
    if job.hardware.family in _FLASH_ATTENTION and not (uses_flex(job, layout) or is_v4):
        yield _FLASH_ATTENTION[job.hardware.family]
    if job.model.linear or is_v4:
        yield "attn-gym[linear,cudnn]"
    if layout.is_quantized:
        yield "a nightly torchao"
    if layout.dispatcher == "deepep":
        yield "DeepEP 2"


def _launch(job: Job, layout: Layout) -> list[str]:
    hardware = job.hardware
    on_node = max(count for count in divisors(job.chips) if count <= hardware.chips_per_host)
    nodes = job.chips // on_node
    where = f"on each of {nodes:,} nodes, with MASTER_ADDR naming the first" if nodes > 1 else "in its folder"
    meeting = '--rdzv-backend=c10d --rdzv-endpoint="$MASTER_ADDR:29500"' if nodes > 1 else "--standalone"
    needs = " and ".join(_packages(job, layout))
    return [
        *comment(f"To train on mock data, save this as {MODULE}.py and run this {where}:"),
        "#",
        "#   PYTORCH_ALLOC_CONF=expandable_segments:True \\",
        f"#   torchrun --nnodes={nodes} --nproc-per-node={on_node} {meeting} \\",
        f"#     -m torchtitan.train --module {MODULE} --config recipe",
        "#",
        *comment(
            (f"It needs {needs} installed. " if needs else "")
            + "For a real run, give recipe() your tokenizer, dataloader, learning rate and training.steps."
        ),
    ]


def _objection_today(job: Job, layout: Layout) -> str | None:
    """Why the release that is exported does not run a layout that was priced for an older one."""
    today = replace(job, software_date=None)
    return next((found.reason for rule in RULES if (found := rule.check(today, layout))), None)


def write(job: Job, layout: Layout) -> list[list[str]]:
    if policy_of(job, layout).alternates:  # today's default policy would keep more than was priced
        layout = layout._replace(recompute_modules=(*layout.recompute_modules, *_LIKE_OLDER_SELECTIVE))
    paragraphs = settings(job, layout)
    if is_older(job) and (reason := _objection_today(job, layout)):
        way_on = "Leave out software_date to plan for this release."
        usage = comment(f"NO RECIPE FOLLOWS, since this release does not run the layout. {reason} {way_on}")
    elif model_refusal(job):
        usage = comment("Pass parallelism, training and activation_remat to your recipe's Trainer.Config.")
    else:
        usage = _launch(job, layout)
        paragraphs += [*model_config(job.model, uses_flex(job, layout)), MOCK_DATA, _recipe(job, layout)]
    code = "\n\n\n".join(paragraphs)
    names = [f"SHARDWISE_PLAN = {json.dumps(job_title(job), ensure_ascii=False)}", f"CHIPS = {job.chips}", ""]
    return [usage, imports_for(code).strip().split("\n"), names, code.split("\n")]
