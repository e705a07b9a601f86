"""What the engine knows about one kind of chip and the network around it. Each preset is a file here.

The comments on the figures are their meanings in docs/reference.md.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shardwise.catalog.citation import Citation


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """Figures for one chip, in FLOP/s, bytes/s and bytes."""

    name: str
    family: str  # chips of one family share a core design
    platform: str  # "tpu", "cuda", "rocm" or "neuron": the software that runs on it
    C: float  # the peak of dense bf16 matmuls
    C_fp8: float | None = None  # the dense 8-bit rate, in the format that `eight_bit` names
    eight_bit: str  # "fp8", "int8", or none
    C_fp4: float | None = None  # the dense 4-bit rate, where there is one
    W_ici: float  # one torus axis in both directions, or one GPU's egress to its domain in one
    W_dcn: float  # one chip's share of scale-out egress
    HBM: float  # the memory that software gets, which is not the spec sheet's round figure
    W_hbm: float  # that memory's bandwidth
    W_host: float  # one chip's link to its host, in one direction
    host_memory: float  # one chip's share of its host's memory
    chips_per_host: int  # the chips in one host
    domain: int  # chips in the largest slice, or in a node or rack of GPUs
    torus_axes: int = 0  # the axes of a torus of chips; 0 on GPUs
    wiring: str  # how a domain's chips are joined: "switch", "mesh", "partial-mesh", "pcie" or "torus"
    link: str  # the name of the fast link
    network: str  # the name of the scale-out network
    slices: tuple[int, ...] = ()  # the chip counts of the TPU slices that exist, in rising order
    bf16: bool = True  # it has bf16; without it, `C` is the rate of fp16
    flash_attention: bool = True  # it runs FlashAttention 2, and the same kernel inside PyTorch's SDPA
    peer_to_peer: bool = True  # without it, all traffic between GPUs passes through the host's memory
    eta_C: float  # the share of `C` that real programs reach
    eta_ici: float  # the same for `W_ici`
    eta_dcn: float  # the same for `W_dcn`
    sources: Mapping[str, Citation] = field(default_factory=dict, compare=False, repr=False)

    @property
    def half(self) -> str:
        """The 16-bit format in which it trains."""
        return "bf16" if self.bf16 else "fp16"

    @property
    def is_gpu(self) -> bool:
        return self.platform in ("cuda", "rocm")

    @property
    def is_torus(self) -> bool:
        return self.torus_axes > 0
