"""Where the controls stand that no sentence of the page holds."""

from typing import NamedTuple

from shardwise.planner_page.variables import FINETUNE_VARIABLES, PIN_VARIABLES

Names = tuple[str, ...]


class Groups(NamedTuple):
    pins: Names
    finer_pins: Names
    run: Names  # under the sentence of a run that is being checked
    more_of_the_run: Names
    settings: dict[str, Names]  # by title
    notes: dict[str, str]  # on some of those


_PINS = ("pin_tp", "pin_cp", "pin_dp", "pin_pp", "pin_ep", "pin_zero", "pin_microbatch", "pin_recompute")
_RUN = (
    *("pin_tp", "pin_pp", "pin_microbatch"),
    *("pin_zero", "pin_recompute", "finetune"),
    *("measured_step", "measured_memory", "outcome"),
)

GROUPS = Groups(
    pins=_PINS,
    finer_pins=tuple(name for name in PIN_VARIABLES.values() if name not in _PINS),
    run=_RUN,
    more_of_the_run=tuple(name for name in PIN_VARIABLES.values() if name not in _RUN),
    settings={
        "Fine-tuning": ("objective", "reference", *FINETUNE_VARIABLES.values()),
        "Data": ("tokens", "samples", "epochs", "mean_seq_len", "packing"),
        "Precision and optimizer": ("precision", "optimizer", "grad_dtype", "block_scaling", "fp8_dispatch"),
        "Software": (
            *("framework", "software_date", "headroom", "flash_attention", "sequence_parallel", "overlap"),
            *("cuda_graphs", "torch_compile"),
        ),
        "Only in Transformers": (
            *("sharding", "weight_dtype", "autocast", "attention_kernel", "loss_kernel", "liger_kernels"),
            *("lora_kernels", "sync_each_batch", "bucket_size", "tool", "accelerate_config"),
        ),
        "Only in Megatron-LM": (
            *("cross_entropy_fusion", "attention_dropout", "hidden_dropout", "tp_comm_overlap"),
            *("overlap_param_gather", "fp8_param_gather", "exp_avg_dtype", "exp_avg_sq_dtype"),
        ),
        "The model": ("D", "F", "L", "E", "k", "shared", "routing_imbalance", "mtp_layers"),
        "The chip, and its failures": (
            *("C", "HBM", "W_ici", "W_dcn", "domain", "failures_per_chip_day", "checkpoint_s", "restart_s"),
        ),
    },
    notes={
        "Data": "Tokens count only while no samples are given.",
        "The chip, and its failures": "These are round figures. Those that you change replace the real ones.",
    },
)
