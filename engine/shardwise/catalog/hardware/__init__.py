"""What the engine knows about one kind of chip and the network around it. Each preset is a file here."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shardwise.catalog.source import Source


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """Figures for one chip, in FLOP/s, bytes/s and bytes."""

    name: str
    family: str  # chips of one family share a core design
    platform: str  # "tpu" or "cuda": the software that runs on it
    C: float  # dense bf16
    C_fp8: float | None  # dense, in the format that `eight_bit` names; None where there is none
    eight_bit: str  # "fp8", "int8" or ""
    W_ici: float  # one TPU axis in both directions, or one GPU's NVLink egress in one
    W_dcn: float  # one chip's share of scale-out egress
    HBM: float  # what software gets, which is not the spec sheet's round figure
    W_hbm: float
    W_host: float  # one chip's link to its host, in one direction
    host_memory: float  # one chip's share
    chips_per_host: int
    domain: int  # chips in the largest slice, or in an NVLink domain
    torus_axes: int = 0  # 0 on a switched fabric
    slices: tuple[int, ...] = ()  # the chip counts of the TPU slices that exist, in rising order
    # The shares of C, W_ici and W_dcn that real programs reach.
    eta_C: float
    eta_ici: float
    eta_dcn: float
    sources: Mapping[str, Source] = field(default_factory=dict, compare=False, repr=False)

    @property
    def is_torus(self) -> bool:
        return self.torus_axes > 0
