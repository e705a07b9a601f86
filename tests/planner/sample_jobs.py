"""Small models and a shorthand for jobs, shared by the estimator's tests."""

from shardwise.planner.estimate import estimate

LLAMA_2_7B = {"layers": 32, "hidden": 4096, "ffn": 11008, "heads": 32, "vocab": 32000}
TINY = {"layers": 8, "hidden": 1024, "ffn": 4096, "heads": 16, "vocab": 1000}
TINY_MOE = {**TINY, "experts": 16, "top_k": 2, "expert_ffn": 512}
DEEPSEEK_16B = {
    "layers": 27, "hidden": 2048, "ffn": 10944, "heads": 16, "vocab": 102400, "experts": 64, "top_k": 6,
    "expert_ffn": 1408, "shared_experts": 2, "dense_layers": 1,
    "mla": {
        "q_lora_rank": 0, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64,
        "v_head_dim": 128,
    },
}  # fmt: skip


def job(model="llama-3-70b", hardware="h100", chips=64, seq_len=4096, batch=256, **layout):
    sizes = {"chips": chips, "seq_len": seq_len, "global_batch": batch}
    return {"model": model, "hardware": hardware, **sizes, "layout": layout}


def run(*args, **keys):
    """The estimate, with the two defaults that adapt to a job held still."""
    return estimate(job(*args, **{"microbatch": 1, "virtual_stages": 1, **keys}))
