"""torchtitan's settings that each hold one of our keys, with the defaults of torchtitan/config/."""

from shardwise.frameworks.common.number_formats import DTYPES
from shardwise.frameworks.common.settings_table import SettingsTable, choice, count, negated_switch, switch


def mesh_names(name: str) -> tuple[str, ...]:
    """A setting of the mesh, in each of the sections that have held it."""
    return tuple(f"{section}.{name}" for section in ("parallelism", "training", "experimental"))


JOB = SettingsTable(seq_len=count("training.max_context_length", "training.seq_len", default=2048))
LAYOUT = SettingsTable(
    tp=count(*mesh_names("tensor_parallel_degree"), default=1),
    pp=count(*mesh_names("pipeline_parallel_degree"), default=1),
    cp=count(*mesh_names("context_parallel_degree"), default=1),
    ep=count(*mesh_names("expert_parallel_degree"), default=1),
    replicas=count(*mesh_names("data_parallel_replicate_degree"), default=1),
    sequence_parallel=switch("parallelism.enable_sequence_parallel", default=True),
    grad_dtype=choice("training.mixed_precision_reduce", DTYPES, default="float32"),
)
# Only releases that have CUDA graphs have this default.
GRAPHS = SettingsTable(cuda_graphs=negated_switch("training.disable_cuda_graphs"))

# A recipe gives a model's sizes to torchtitan's builders. These are their arguments, by our keys.
HEADS = {"heads": "n_heads", "kv_heads": "n_kv_heads", "head_dim": "head_dim"}
LATENT_ATTENTION = {
    key: key for key in ("q_lora_rank", "kv_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim")
}
LOW_RANK_ATTENTION = {"q_rank": "q_lora_rank", "out_rank": "o_lora_rank", "out_groups": "n_groups"}
SPARSE_ATTENTION = {
    "index_heads": "index_n_heads",
    "index_head_dim": "index_head_dim",
    "selected": "index_topk",
}
QWEN_LINEAR_ATTENTION = {
    "key_heads": "n_key_heads",
    "value_heads": "n_value_heads",
    "key_dim": "key_head_dim",
    "value_dim": "value_head_dim",
    "conv_kernel": "conv_kernel_size",
}
# Its keys are as many and as wide as its values, and the decay's rank is that width too.
KIMI_LINEAR_ATTENTION = {
    **dict.fromkeys(("key_heads", "value_heads"), "num_heads"),
    **dict.fromkeys(("decay_rank", "key_dim", "value_dim"), "head_dim"),
    "conv_kernel": "conv_kernel_size",
}
ROUTER = {"normalized": "route_norm", "scale": "route_scale"}
ROUTER_GROUPS = {"groups": "num_expert_groups", "top_groups": "num_limited_groups"}
# For each scaling, torchtitan's word, and its names for the keys of `Rope`.
ROPE_SCALINGS = {
    "llama3": (
        "llama",
        {
            "factor": "scaling_factor",
            "low_freq_factor": "low_freq_factor",
            "high_freq_factor": "high_freq_factor",
            "original_length": "original_max_position_embeddings",
        },
    ),
    "yarn": (
        "yarn",
        {
            "factor": "rope_factor",
            "beta_fast": "beta_fast",
            "beta_slow": "beta_slow",
            "original_length": "original_seq_len",
            "truncate": "truncate",
        },
    ),
}
