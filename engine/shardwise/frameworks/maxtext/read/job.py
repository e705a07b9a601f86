"""A job from MaxText's settings, with the defaults of its base.yml."""

import re

from shardwise.frameworks.common.read.findings import Findings, Readers
from shardwise.frameworks.common.read.logs import PEAK_MEMORY
from shardwise.frameworks.maxtext.read.log import DEVICE_PEAK
from shardwise.frameworks.maxtext.read.mesh import devices_a_chip, mesh_readers, per_chip
from shardwise.frameworks.maxtext.read.model import read_model
from shardwise.frameworks.maxtext.read.precedence import settle_layers
from shardwise.frameworks.maxtext.read.remat import remat_readers
from shardwise.frameworks.maxtext.read.unmapped import report_unmapped
from shardwise.frameworks.maxtext.settings import JOB, LAYOUT
from shardwise.inputs.settings import Settings


def _precision(settings: Settings) -> str:
    """The planner takes fp8 on a TPU as int8."""
    word = settings.word("quantization")
    if word in ("", "none", "te_no_quant"):
        return "bf16"
    if not re.search("fp8|int8|fp4", word):
        raise settings.unreadable("a number format that Shardwise prices")
    return "fp4" if "fp4" in word else "fp8"


def _optimizer(settings: Settings) -> str | None:
    kinds = {"adamw": None, "adam_pax": None, "muon": "muon"}
    kind: str | None = settings.choice(kinds, "opt_type", default="adamw")
    if settings.choice({"float32": True, "bfloat16": False}, "weight_dtype", default="float32"):
        return kind
    if kind:
        raise settings.unreadable("float32, the only width of weights that Shardwise prices with Muon")
    return "adamw-bf16"


def _execution(found: Findings) -> Readers:
    settings = found.settings
    return {
        **JOB.readers(settings),
        "global_batch": lambda: (
            int(per_chip(found) * found.need("chips"))
            * settings.count("gradient_accumulation_steps", default=1)
        ),
        "tokens": lambda: found.maybe(
            lambda: found.budget(settings.count("steps") * found.need("global_batch"))
        ),
        "layout.chunked_loss": lambda: settings.count("num_vocab_tiling", default=1) > 1,
        "layout.precision": lambda: _precision(settings),
        "layout.block_scaling": lambda: "mxfp8" in settings.word("quantization") or None,
        **LAYOUT.readers(settings, prefix="layout."),
        "layout.flash_attention": lambda: settings.word("attention") != "dot_product",
        "optimizer": lambda: _optimizer(settings),
        "routing_imbalance": lambda: 1 if settings.switch("use_random_routing") else None,
    }


def read(found: Findings) -> None:
    settle_layers(found)
    read_model(found)
    found.derive_all(mesh_readers(found) | _execution(found) | remat_readers(found))
    if peak := found.settings.get(DEVICE_PEAK):
        found.put(PEAK_MEMORY, devices_a_chip(found) * peak.value, peak.source)
    if devices_a_chip(found) > 1:
        found.notes.append("JAX shows each of these chips as two devices. The job counts chips.")
    report_unmapped(found)
