"""The kernels, remat policies and number formats that MaxText lacks, and what stands in for them."""

from shardwise.frameworks.common.framework import Objection, rule
from shardwise.frameworks.maxtext.batch import SPLASH_BLOCKS, loss_tokens, splash_block, vocab_tiles
from shardwise.frameworks.maxtext.devices import on_devices
from shardwise.frameworks.maxtext.execution.remat import always_recomputed
from shardwise.job.job import Job
from shardwise.parallel.layout import KEYS, Layout


@rule("cp", "flash_attention")
def _attention(job: Job, layout: Layout) -> Objection | None:
    """These checks follow layers/attention_op.py."""
    model, cp = job.model, layout.cp
    if layout.flash_attention and model.sparse and job.hardware.platform != "tpu":
        return Objection("Its sparse attention has no fused kernel on GPUs.", {"flash_attention": False})
    if cp > 1 and (not layout.flash_attention or job.seq_len % (2 * cp)):
        return Objection(
            "Its context parallelism needs flash attention, and 2·`cp` must divide the sequence."
        )
    if cp > 1 and model.linear:
        return Objection("Its linear attention cannot use the balanced context parallelism that is priced.")
    if cp > 1 and job.mtp_layers:
        return Objection("Its prediction layers cannot use the balanced context parallelism that is priced.")
    if cp > 1 and model.low_rank:
        return Objection("Its compressed attention has no context parallelism.")
    if not layout.flash_attention:
        return None
    if job.hardware.platform == "tpu":
        if not splash_block(job.seq_len, cp):
            reason = (
                f"Its flash attention takes each piece of a sequence in blocks of {SPLASH_BLOCKS[-1]} tokens."
            )
            return Objection(reason, {"flash_attention": False} if cp == 1 else None)
    elif model.chunked and model.sliding_window < job.seq_len:
        return Objection("Its fused kernel on GPUs is not told of chunks.", {"flash_attention": False})
    elif cp > 1 and (model.attention_sinks or model.sliding_window):
        return Objection("Its ring attention on GPUs takes no sinks or sliding window.")
    return None


@rule("tp", "dp", "cp", "microbatch", "flash_attention")
def _halved_sequences(job: Job, layout: Layout) -> Objection | None:
    devices = on_devices(job, layout)
    if devices.cp != layout.cp and (found := _attention.check(job, devices)):
        return Objection(f"Its two devices on a chip would split each sequence. {found.wording}")
    return None


@rule("pp", "recompute", "offload")
def _no_policy(job: Job, layout: Layout) -> Objection | None:
    """The first is `_validate_remat_policy` in configs/types.py."""
    if layout.recompute == "none" and (layout.pp > 1 or "activations" in layout.offload):
        least = {"recompute": "selective", "recompute_modules": always_recomputed(job.model)}
        return Objection("Its pipeline and its offloading each need a remat policy.", least)
    return None


@rule("recompute_modules")
def _modules(job: Job, layout: Layout) -> Objection | None:
    stated = set(layout.recompute_modules)
    if stated & {"shared_experts", "expert_up"} and "moe" not in stated and job.model.is_moe:
        whole = tuple(word for word in KEYS["recompute_modules"].words if word in (*stated, "mlp", "moe"))
        return Objection(
            "It keeps or recomputes all of a model's MLPs together.", {"recompute_modules": whole}
        )
    return None


@rule("recompute_layers", "offload_layers")
def _some_layers(job: Job, layout: Layout) -> Objection | None:
    if layout.recompute_layers or layout.offload_layers:
        return Objection(
            "Its scan gives every layer one policy.", {"recompute_layers": 0, "offload_layers": 0}
        )
    return None


@rule("offload")
def _offload(job: Job, layout: Layout) -> Objection | None:
    if "weights" in layout.offload:
        others = tuple(part for part in layout.offload if part != "weights")
        return Objection("Its training step brings all offloaded weights back at once.", {"offload": others})
    return None


@rule("dispatcher", "expert_overlap")
def _dispatcher(job: Job, layout: Layout) -> Objection | None:
    if layout.dispatcher != "alltoall" or layout.expert_overlap:
        plain = {"dispatcher": "alltoall", "expert_overlap": False}
        return Objection("It sends a token once for each of its experts, and waits for it.", plain)
    return None


@rule("precision", "grad_dtype", "overlap", "block_scaling", "fp8_dispatch", "cuda_graphs")
def _arithmetic(job: Job, layout: Layout) -> Objection | None:
    for key in ("precision", "grad_dtype"):
        if getattr(layout, key) == "fp16":
            return Objection("It has no loss scaling, which fp16 needs.", {key: "bf16"})
    if layout.is_quantized and job.model.is_moe and job.hardware.platform != "tpu":
        return Objection("Its recipes on GPUs leave routed experts in 16 bits.", {"precision": "bf16"})
    if layout.block_scaling and job.hardware.family != "blackwell":
        return Objection("Its only block scaling is MXFP8, which needs Blackwell.", {"block_scaling": False})
    if layout.fp8_dispatch:
        return Objection("Its dispatcher sends tokens in 16 bits.", {"fp8_dispatch": False})
    if layout.cuda_graphs or not layout.overlap:
        left = {"overlap": True, "cuda_graphs": False}
        return Objection("Its compiler decides what overlaps, and how kernels are launched.", left)
    return None


@rule("tp", "pp", "dp", "cp", "microbatch", "chunked_loss")
def _tiles(job: Job, layout: Layout) -> Objection | None:
    if not layout.chunked_loss:
        return None
    if job.model.residual_streams > 1:
        return Objection("Its tiled loss fails beside hyper-connections.", {"chunked_loss": False})
    layout = on_devices(job, layout)
    if vocab_tiles(job, layout) == 1:
        return Objection("Its loss needs tiles that divide each chip's tokens.", {"chunked_loss": False})
    if layout.cp > 1 and loss_tokens(job, layout) * layout.cp > job.seq_len:
        reason = (
            "Its tiled loss gathers the whole batch on every chip if a chip has parts of several sequences."
        )
        return Objection(reason, {"chunked_loss": False})
    return None


RULES = (
    _attention,
    _halved_sequences,
    _no_policy,
    _modules,
    _some_layers,
    _offload,
    _dispatcher,
    _arithmetic,
    _tiles,
)
