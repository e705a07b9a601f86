"""The jobs that TRL judges. Every fourth of CASES is set aside, so add new ones at the end."""

from typing import Any

from jobs import job_of

QWEN_05B, QWEN_15B, QWEN_3B, QWEN_7B, QWEN_14B, QWEN_32B = (
    f"Qwen/Qwen2.5-{size}B" for size in (0.5, 1.5, 3, 7, 14, 32)
)
QWEN3_06B, QWEN3_17B, QWEN3_4B, QWEN3_8B, QWEN3_14B, QWEN3_32B = (
    f"Qwen/Qwen3-{size}B" for size in (0.6, 1.7, 4, 8, 14, 32)
)
LLAMA_1B, LLAMA_3B = "meta-llama/Llama-3.2-1B", "meta-llama/Llama-3.2-3B"
LLAMA_8B, LLAMA_70B = "meta-llama/Llama-3.1-8B", "meta-llama/Llama-3.3-70B-Instruct"
GEMMA_1B, GEMMA_4B, GEMMA_12B = (f"google/gemma-3-{size}b-it" for size in (1, 4, 12))
MISTRAL, SMOL = "mistralai/Mistral-7B-Instruct-v0.3", "HuggingFaceTB/SmolLM3-3B"
PHI, PHI_MINI = "microsoft/phi-4", "microsoft/Phi-4-mini-instruct"
QWEN_MOE, MIXTRAL, GPT_OSS = "Qwen/Qwen3-30B-A3B", "mixtral-8x7b", "openai/gpt-oss-20b"
QWEN_LINEAR = "Qwen/Qwen3.5-4B"

ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]
KEPT, SELECTIVE, FLASH = {"recompute": "none"}, {"recompute": "selective"}, {"attention_kernel": "flash"}
LIGER, FP32 = {"liger_kernels": True}, {"weight_dtype": "fp32"}
FP16, PLAIN = {"precision": "fp16", "weight_dtype": "fp16"}, {"autocast": False}
FSDP2, FSDP1 = {"zero": 3, "sharding": "fsdp2"}, {"zero": 3, "sharding": "fsdp1"}
ON_HOST, ALL_ON_HOST = {"offload": ["optimizer"]}, {"offload": ["optimizer", "weights"]}
DPO, PAGED, BUCKETS = {"objective": "dpo"}, {"optimizer": "paged-adamw-8bit"}, {"bucket_size": 2 * 10**8}
_OF_THE_JOB = ("finetune", "optimizer", "objective", "reference", "packing")


def lora(rank: int = 16, **more: Any) -> dict[str, Any]:
    return {"finetune": {"method": "lora", "rank": rank, **more}}


def qlora(rank: int = 16, **more: Any) -> dict[str, Any]:
    return lora(rank, method="qlora", **more)


def deepspeed(zero: int) -> dict[str, Any]:
    return {"zero": zero, "sharding": "deepspeed"}


def job(model: str, cards: str, batch: str, *parts: dict[str, Any], **keys: Any) -> dict[str, Any]:
    """`cards` is like "2 h100", and `batch` has the accumulation steps, the microbatch and the length."""
    (chips, chip), (steps, microbatch, seq_len) = cards.split(), map(int, batch.split("x"))
    layout = {"zero": 0, "recompute": "full", "weight_dtype": "bf16", "microbatch": microbatch}
    for part in (*parts, keys):
        layout |= part
    whole = {key: layout.pop(key) for key in _OF_THE_JOB if key in layout}
    ranks = int(chips) // (layout.get("tp", 1) * layout.get("cp", 1))
    return job_of(model, chip, int(chips), seq_len, ranks * steps * microbatch, **whole, layout=layout)


CASES = {
    # All weights, on one GPU and under DDP.
    "llama-8b-full": job(LLAMA_8B, "1 h100", "2x1x4096"),
    "qwen-0.5b-fp32-kept": job(QWEN_05B, "1 rtx-4090", "4x2x1024", FP32, KEPT),
    "qwen3-1.7b-foreach": job(QWEN3_17B, "1 a100", "1x8x2048", optimizer="adamw-foreach"),
    "llama-3b-kept": job(LLAMA_3B, "1 h100", "2x2x2048", KEPT),
    "gemma-1b-eager": job(GEMMA_1B, "1 a100", "2x2x2048", KEPT, flash_attention=False),
    "mistral-8bit-adam": job(MISTRAL, "1 a100", "4x2x8192", FLASH, optimizer="adamw-8bit", packing=True),
    "qwen3-4b-ddp-liger": job(QWEN3_4B, "2 h100", "2x2x4096", LIGER, KEPT),
    "smol-ddp-fp32": job(SMOL, "4 h100", "2x4x4096", FP32),
    "qwen3-0.6b-true-fp32": job(QWEN3_06B, "1 a100", "1x2x1024", FP32, PLAIN, KEPT),
    "qwen-1.5b-adafactor": job(QWEN_15B, "1 l4", "2x4x2048", PLAIN, optimizer="adafactor"),
    "llama-1b-fp16-t4": job(LLAMA_1B, "1 t4", "4x2x1024", FP16, lora(dropout=0.05), KEPT),
    "phi-mini-selective": job(PHI_MINI, "1 a100", "2x2x8192", SELECTIVE),
    # LoRA.
    "llama-8b-lora": job(LLAMA_8B, "1 a100", "4x4x4096", lora(dropout=0.05)),
    "qwen-7b-lora-kept": job(QWEN_7B, "1 a100", "2x1x2048", lora(8, dropout=0.05), KEPT),
    "mistral-lora-plain": job(MISTRAL, "1 a100", "1x2x2048", lora(targets=ATTENTION), KEPT, PLAIN),
    "qwen3-8b-lora-kept": job(QWEN3_8B, "2 h100", "2x2x1024", lora(64), KEPT),
    "llama-3b-lora-saved": job(LLAMA_3B, "1 l40s", "2x2x2048", lora(modules_to_save="embed_tokens,lm_head")),
    "gemma-4b-lora": job(GEMMA_4B, "1 rtx-4090", "4x1x4096", lora(32, dropout=0.1)),
    "qwen3-14b-lora-offload": job(QWEN3_14B, "1 a100", "1x1x32768", lora(), LIGER, offload=["activations"]),
    "phi-lora-packed": job(PHI, "1 h100", "2x2x4096", lora(targets=ATTENTION, dropout=0.05), packing=True),
    # Quantized bases.
    "llama-8b-qlora": job(LLAMA_8B, "1 rtx-4090", "4x2x4096", qlora(dropout=0.05), PAGED),
    "qwen3-4b-qlora-t4": job(QWEN3_4B, "1 t4", "4x1x2048", qlora(), FP16),
    "qwen-7b-int8": job(QWEN_7B, "1 a100", "2x1x2048", qlora(bits=8)),
    "qwen-32b-qlora-kept": job(QWEN_32B, "1 h100", "2x1x1024", qlora(64, double_quant=False), KEPT),
    "llama-70b-qlora-fsdp2": job(LLAMA_70B, "2 a100", "2x1x4096", qlora(), FSDP2),
    "qwen-14b-qlora-fsdp1": job(QWEN_14B, "2 rtx-4090", "2x1x2048", qlora(dropout=0.05), FSDP1),
    "llama-8b-qlora-zero3": job(LLAMA_8B, "4 l4", "2x2x2048", qlora(), deepspeed(3)),
    "gemma-12b-qlora-ddp": job(GEMMA_12B, "2 l40s", "2x2x2048", qlora()),
    # FSDP.
    "qwen3-8b-fsdp2": job(QWEN3_8B, "8 h100", "2x2x8192", FSDP2),
    "llama-8b-fsdp2-no-sync": job(LLAMA_8B, "4 h100", "4x1x4096", FSDP2, zero=2, sync_each_batch=False),
    "mistral-fsdp1": job(MISTRAL, "2 a100", "1x2x4096", FSDP1, PLAIN),
    "qwen-14b-hsdp": job(QWEN_14B, "16 h100", "2x1x4096", FSDP2, KEPT, replicas=2),
    "llama-70b-lora-fsdp2": job(LLAMA_70B, "8 a100", "2x1x4096", lora(dropout=0.05), FSDP2),
    "llama-3b-fsdp2-offload": job(LLAMA_3B, "2 rtx-4090", "2x2x4096", FSDP2, ALL_ON_HOST),
    "qwen3-4b-cp2": job(QWEN3_4B, "4 h100", "1x1x32768", FSDP2, cp=2),
    "qwen3-32b-lora-fsdp1": job(QWEN3_32B, "4 a100", "2x2x4096", lora(32), FSDP1),
    "llama-8b-tp2": job(LLAMA_8B, "2 h100", "2x1x8192", tp=2),
    "qwen3-8b-tp2-fsdp2": job(QWEN3_8B, "4 h100", "2x1x4096", FSDP2, KEPT, tp=2),
    # DeepSpeed.
    "qwen-3b-zero1": job(QWEN_3B, "4 a100", "2x2x4096", deepspeed(1)),
    "qwen-7b-zero2": job(QWEN_7B, "8 a100", "2x1x8192", deepspeed(2), FLASH, packing=True),
    "llama-8b-zero2-offload": job(LLAMA_8B, "2 a100", "2x2x4096", deepspeed(2), ON_HOST, BUCKETS),
    "qwen-14b-zero3": job(QWEN_14B, "8 a100", "2x1x8192", deepspeed(3), LIGER),
    "mistral-zero3-offload": job(MISTRAL, "2 l40s", "2x1x4096", deepspeed(3), ALL_ON_HOST),
    "qwen-32b-lora-zero3": job(QWEN_32B, "4 a100", "2x1x4096", lora(dropout=0.05), deepspeed(3)),
    "qwen3-4b-ulysses": job(QWEN3_4B, "4 h100", "1x1x32768", deepspeed(3), cp=2),
    "llama-3b-autotp": job(LLAMA_3B, "4 a100", "2x2x4096", deepspeed(2), tp=2),
    # Experts.
    "qwen-moe-lora": job(QWEN_MOE, "1 h200", "2x1x4096", lora(8)),
    "mixtral-lora-fsdp2": job(MIXTRAL, "4 a100", "2x1x4096", lora(targets=ATTENTION, dropout=0.05), FSDP2),
    "qwen-moe-fsdp2": job(QWEN_MOE, "16 h100", "1x1x16384", FSDP2),
    "gpt-oss-lora": job(GPT_OSS, "1 h100", "2x1x2048", lora(8, targets=ATTENTION), flash_attention=False),
    "mixtral-qlora-zero3": job(MIXTRAL, "4 h100", "2x1x2048", qlora(targets=ATTENTION), deepspeed(3)),
    "gpt-oss-fsdp2": job(GPT_OSS, "8 h100", "2x1x4096", FSDP2, FLASH),
    # DPO.
    "llama-1b-dpo": job(LLAMA_1B, "1 a100", "2x2x2048", DPO, KEPT),
    "qwen-7b-dpo-lora": job(QWEN_7B, "1 a100", "4x2x2048", DPO, lora()),
    "llama-8b-dpo-fsdp2": job(LLAMA_8B, "4 h100", "2x1x4096", DPO, FSDP2),
    "qwen3-8b-dpo-qlora": job(QWEN3_8B, "1 rtx-4090", "4x1x2048", DPO, qlora()),
    "smol-dpo-precomputed": job(SMOL, "2 a100", "2x2x2048", DPO, reference="precomputed"),
    "mistral-dpo-zero3": job(MISTRAL, "4 a100", "2x1x4096", DPO, deepspeed(3)),
    # Linear attention.
    "qwen3.5-lora": job(QWEN_LINEAR, "1 a100", "2x2x4096", lora()),
    "qwen3-4b-dpo-zero2": job(QWEN3_4B, "4 h100", "2x2x2048", DPO, deepspeed(2)),
    # Other optimizers, sharded.
    "qwen-3b-fsdp1-8bit": job(QWEN_3B, "2 l40s", "2x2x2048", FSDP1, optimizer="adamw-8bit"),
    "llama-3b-zero2-8bit": job(LLAMA_3B, "2 a100", "2x2x2048", deepspeed(2), optimizer="adamw-8bit"),
    "qwen-3b-hsdp": job(QWEN_3B, "4 a100", "2x2x2048", FSDP2, replicas=2),
    # One GPU that leans on its host.
    "qwen-3b-alone-zero2": job(QWEN_3B, "1 rtx-4090", "2x1x2048", deepspeed(2), ON_HOST),
    "qwen-14b-alone-zero3": job(QWEN_14B, "1 rtx-4090", "2x1x2048", lora(), deepspeed(3), ALL_ON_HOST),
    "qwen-1.5b-selective": job(QWEN_15B, "1 rtx-4090", "2x1x4096", lora(), SELECTIVE),
}  # fmt: skip

PLANNED = {
    "plan-qwen3-8b-qlora": job_of(QWEN3_8B, "rtx-4090", 1, 4096, 16, finetune="qlora"),
    "plan-llama-8b-lora": job_of(LLAMA_8B, "a100", 2, 8192, 32, **lora(dropout=0.05)),
    "plan-llama-70b-lora": job_of(LLAMA_70B, "h100", 8, 4096, 64, finetune="lora"),
    "plan-qwen-7b-full": job_of(QWEN_7B, "h100", 8, 8192, 64, packing=True),
    "plan-qwen3-32b-full": job_of(QWEN3_32B, "a100", 8, 4096, 32),
    "plan-llama-8b-long": job_of(LLAMA_8B, "h100", 8, 131072, 8),
    "plan-gemma-4b-dpo": job_of(GEMMA_4B, "l40s", 4, 2048, 32, **DPO),
    "plan-qwen-moe-lora": job_of(QWEN_MOE, "a100", 4, 4096, 32, finetune="lora"),
}

# record_kernels.py traces these. Each is sized so that the kernel in question decides the peak.
LIGER_LOSS, CUT_LOSS = ({"chunked_loss": True, "loss_kernel": name} for name in ("liger", "cce"))
FUSED_LORA = {"lora_kernels": True}
OTHER_KERNELS = {
    "liger-full": job(QWEN3_06B, "1 a100", "2x2x2048", LIGER_LOSS, KEPT),
    "liger-fp32": job(QWEN3_06B, "1 a100", "2x1x1024", LIGER_LOSS, KEPT, FP32),
    "liger-fp32-t4": job(QWEN_05B, "1 t4", "2x1x512", LIGER_LOSS, KEPT, FP32, precision="fp16"),
    "liger-lora": job(LLAMA_1B, "1 a100", "2x4x4096", LIGER_LOSS, lora()),
    "liger-fsdp2": job(QWEN3_8B, "8 h100", "2x1x4096", LIGER_LOSS, FSDP2),
    "cut-full": job(QWEN3_06B, "1 a100", "2x2x2048", CUT_LOSS, KEPT),
    "cut-lora": job(LLAMA_1B, "1 a100", "2x1x2048", CUT_LOSS, lora(), KEPT),
    "cut-fsdp2": job(LLAMA_8B, "8 h100", "2x1x2048", CUT_LOSS, FSDP2),
    "axolotl-kept": job(LLAMA_1B, "1 a100", "2x2x4096", CUT_LOSS, FUSED_LORA, lora(32), KEPT),
    "axolotl-dropout": job(QWEN3_06B, "1 a100", "2x2x4096", FUSED_LORA, lora(dropout=0.05), KEPT),
    "axolotl-attention": job(LLAMA_1B, "1 a100", "2x2x4096", FUSED_LORA, lora(targets=ATTENTION), KEPT),
    "axolotl-q-and-v": job(LLAMA_1B, "1 a100", "2x2x4096", FUSED_LORA, lora(targets="q_proj,v_proj"), KEPT),
    "axolotl-checkpoints": job(LLAMA_1B, "1 a100", "2x2x16384", CUT_LOSS, FUSED_LORA, lora(dropout=0.05)),
    "axolotl-qlora": job(LLAMA_3B, "1 rtx-4090", "2x2x8192", CUT_LOSS, FUSED_LORA, qlora(dropout=0.05)),
}
