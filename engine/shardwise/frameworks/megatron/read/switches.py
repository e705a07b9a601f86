"""The loss, dropout, overlaps and fp8 weights of a run. Each is None where a job's default is the same."""

from functools import partial

from shardwise.catalog.hardware_spec import load_hardware
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.megatron.features import MXFP8_TILE, USERBUFFER_GROUPS
from shardwise.frameworks.megatron.read.hybrid import is_hybrid
from shardwise.frameworks.megatron.settings import DROPOUT


def _loss_fusion(found: Findings) -> str | None:
    if not found.settings.switch("cross_entropy_loss_fusion"):
        return "none"
    found.expect("cross_entropy_fusion_impl", "native", "te")
    is_native = found.settings.word("cross_entropy_fusion_impl", default="native") == "native"
    return "native" if is_native and found.values.get("layout.precision") != "fp16" else None


def _dropout(found: Findings, key: str) -> float | None:
    return DROPOUT[key].read(found.settings) or None


def _could_overlap_tp(found: Findings) -> bool:
    """As `features.uses_userbuffers` decides it, for a job that is not whole yet."""
    values, settings = found.values, found.settings
    tp, precision = values.get("layout.tp", 1), values.get("layout.precision", "bf16")
    refused = values.keys() & {"model.mla", "model.low_rank"} or (
        values.get("mtp_layers") and is_hybrid(settings)
    )
    if refused or tp not in USERBUFFER_GROUPS or not values.get("layout.sequence_parallel"):
        return False
    if "hardware" in values:
        hardware = load_hardware(values["hardware"])
        if hardware.link != "NVLink" or hardware.domain % tp:
            return False
    if values.get("layout.block_scaling"):
        tile = tp * values.get("layout.cp", 1) * MXFP8_TILE
        return settings.word("fp8_recipe") == "mxfp8" and values.get("seq_len", tile) % tile == 0
    return precision in ("bf16", "fp8")


def _tp_comm_overlap(found: Findings) -> bool | None:
    stated = found.settings.switch("tp_comm_overlap")
    if not found.settings.whole and "tp_comm_overlap" not in found.settings.table:
        return None
    return stated if stated != found.values.get("layout.overlap", True) and _could_overlap_tp(found) else None


def _overlap_param_gather(found: Findings) -> bool | None:
    possible = found.values.get("layout.overlap") and found.values.get("layout.zero") == 1
    return False if possible and not found.settings.switch("overlap_param_gather") else None


def _fp8_param_gather(found: Findings) -> bool | None:
    """Where it differs from `recipes.stores_fp8`. validate_args turns it off under PyTorch's FSDP2."""
    values, settings = found.values, found.settings
    if values.get("layout.precision") != "fp8":
        return None
    stated = settings.switch("fp8_param_gather") and not settings.switch("use_torch_fsdp2")
    with_blocks = values.get("layout.block_scaling") and values.get("optimizer") != "muon"
    usual = values.get("layout.zero") == 3 or bool(with_blocks and values.get("layout.zero") == 1)
    return None if stated == usual else stated


def read_switches(found: Findings) -> None:
    if found.maybe(lambda: found.settings.switch("deepspeed")):
        return  # such a run is priced as generic software, which reads none of these keys
    readers = {
        "cross_entropy_fusion": _loss_fusion,
        "tp_comm_overlap": _tp_comm_overlap,
        "overlap_param_gather": _overlap_param_gather,
        "fp8_param_gather": _fp8_param_gather,
    }
    for key, read in readers.items():
        found.derive(key, partial(read, found))
    for key in DROPOUT:
        found.derive(key, partial(_dropout, found, key))
