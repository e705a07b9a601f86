"""TRL's settings that each hold one of our keys, with the defaults of TRL 1.21 and Transformers 5.27."""

from shardwise.frameworks.common.number_formats import DTYPES
from shardwise.frameworks.common.settings_table import SettingsTable, choice, count, number, switch

# Of several words for a value, the export writes the first.
OPTIMIZERS = {
    "adamw_torch_fused": "adamw-fused",
    "adamw_torch": "adamw-foreach",
    **dict.fromkeys(("adamw_8bit", "adamw_bnb_8bit", "adamw_torch_8bit"), "adamw-8bit"),
    "adamw_torch_4bit": "adamw-4bit",
    "paged_adamw_32bit": "paged-adamw",
    "paged_adamw_8bit": "paged-adamw-8bit",
    "adafactor": "adafactor",
}
ATTENTION_KERNELS = {"sdpa": "sdpa", "flash_attention_2": "flash", "flash_attention_3": "flash"}
EAGER_ATTENTION = "eager"

JOB = SettingsTable(
    seq_len=count("max_length", "max_seq_length", default=1024),
    epochs=number("num_train_epochs", default=3.0),
    packing=switch("packing", optional=True),
    optimizer=choice("optim", OPTIMIZERS, default="adamw_torch_fused"),
)
LAYOUT = SettingsTable(
    microbatch=count("per_device_train_batch_size", default=8),
    weight_dtype=choice("dtype", DTYPES, default="float32"),
    attention_kernel=choice("attn_implementation", ATTENTION_KERNELS, default="sdpa"),
    liger_kernels=switch("use_liger_kernel", optional=True),
)
FINETUNE = SettingsTable(
    rank=count("lora_r", default=16),
    dropout=number("lora_dropout", default=0.05),
    double_quant=switch("use_bnb_nested_quant"),
)
QUANTIZED = {4: "load_in_4bit", 8: "load_in_8bit"}

# Inside `zero_optimization`, in the table `deepspeed`.
ZERO = SettingsTable(zero=count("stage", default=0, least=0), overlap=switch("overlap_comm"))
DEFAULT_BUCKET = 500_000_000  # DeepSpeed's own `reduce_bucket_size`
# FSDP1's `reshard_after_forward`, by ZeRO's stage and by whether each node holds a whole copy.
FSDP1_STRATEGIES = {
    (3, False): "full_shard",
    (2, False): "shard_grad_op",
    (3, True): "hybrid_shard",
    (2, True): "hybrid_shard_zero2",
}
# A YAML file cannot hold a `ParallelismConfig`, so the table `env` has Accelerate's variables for it.
USES_MESH, MESH_PREFIX = "ACCELERATE_USE_PARALLELISM_CONFIG", "PARALLELISM_CONFIG_"
