"""Small models and a shorthand for jobs, shared by the estimator's tests."""

from shardwise.planner.estimate import estimate

LLAMA_2_7B = {"layers": 32, "hidden": 4096, "ffn": 11008, "heads": 32, "vocab": 32000}
TINY = {"layers": 8, "hidden": 1024, "ffn": 4096, "heads": 16, "vocab": 1000}
TINY_MOE = {**TINY, "experts": 16, "top_k": 2, "expert_ffn": 512}


def job(model="llama-3-70b", hardware="h100", chips=64, seq_len=4096, batch=256, **layout):
    sizes = {"chips": chips, "seq_len": seq_len, "global_batch": batch}
    return {"model": model, "hardware": hardware, **sizes, "layout": layout}


def run(*args, **keys):
    """The estimate, with the two defaults that adapt to a job held still."""
    return estimate(job(*args, **{"microbatch": 1, "virtual_stages": 1, **keys}))
