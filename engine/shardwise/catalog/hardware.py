"""What the engine knows about one kind of chip and the network around it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shardwise.catalog.source import Source


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """Spec-sheet figures for one chip, in FLOP/s, bytes/s and bytes."""

    name: str
    family: str  # chips of one family share a core design
    C: float  # dense bf16
    C_fp8: float | None  # dense fp8, or int8 on a TPU; None where there is neither
    W_ici: float  # one TPU axis in both directions, or one GPU's NVLink egress in one
    W_dcn: float  # one chip's share of scale-out egress
    HBM: float
    W_hbm: float
    domain: int  # chips in a pod, or in an NVLink domain
    torus_axes: int = 0  # 0 on a switched fabric
    # The shares of C, W_ici and W_dcn that real programs reach.
    eta_C: float
    eta_ici: float
    eta_dcn: float
    sources: Mapping[str, Source] = field(default_factory=dict, compare=False, repr=False)

    @property
    def is_torus(self) -> bool:
        return self.torus_axes > 0
