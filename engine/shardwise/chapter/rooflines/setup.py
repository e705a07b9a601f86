"""Everything that the chapter's formulas and figures read, under the symbols of the text."""

from dataclasses import dataclass

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.model import Model
from shardwise.explorable.explaining.term import named
from shardwise.explorable.givens import Givens
from shardwise.parallel.fabric import Fabric
from shardwise.parallel.mesh import Mesh


@dataclass(frozen=True, kw_only=True)
class Setup(Givens):
    """One state. Counts are floats, so that a figure can sweep them and a formula can be traced."""

    model: Model  # with the reader's D, F, L and experts put in
    hardware: Hardware  # the preset; the figures in force are the fields below
    model_name: str
    hardware_name: str
    # As a link has them: the preset, and then those of its figures that were changed.
    model_settings: tuple[tuple[str, str], ...]
    hardware_settings: tuple[tuple[str, str], ...]
    numbers: str

    D: float
    F: float
    L: float
    E: float
    k: float
    shared: float
    D_r: float  # the width that routed experts work on
    params: float
    active_params: float
    attention_width: float  # heads × head size
    kv_width: float  # KV heads × head size
    tp_degrees: tuple[int, ...]  # those that share the heads out evenly, in rising order

    C: float  # C, W_ici and W_dcn have the measured factors applied, where the reader asked for them
    C_peak: float
    W_ici: float
    W_dcn: float
    HBM: float
    domain: float
    torus_axes: int

    B: float
    B_crit: float
    T: float
    tokens: float
    MFU: float
    DP: float
    TP: float
    PP: float
    EP: float
    CP: float
    microbatches: float
    chunks: float
    axes: float
    M_TP: float
    guess: float

    param_bytes: str
    schedule: str
    scheme: str
    collective: str
    recomputed: str
    attention_scores: str
    norms_split: str
    remedy: str

    @property
    def fabric(self) -> Fabric:
        return Fabric(self.W_ici, self.W_dcn, self.domain, self.torus_axes)

    @property
    def mesh(self) -> Mesh:
        """The mix's N chips, placed by the planner's rule."""
        return Mesh(self.fabric._replace(link=self.link, network=self.network), round(self.N))

    @property
    def link(self) -> str:
        return self.hardware.link

    @property
    def network(self) -> str:
        return self.hardware.network

    @property
    def is_torus(self) -> bool:
        return self.torus_axes > 0

    @property
    def is_moe(self) -> bool:
        return self.E > 1

    @property
    def N(self) -> float:
        """The chips of the FSDP and TP mix."""
        return named("N", self.DP * self.TP)

    @property
    def M_DP(self) -> float:
        """The torus axes that FSDP keeps in a mix."""
        return named("M_DP", self.torus_axes - self.M_TP) if self.is_torus else 1

    @property
    def E_r(self) -> float:
        return named("E_r", self.E - self.shared)

    @property
    def k_r(self) -> float:
        return named("k_r", self.k - self.shared)

    @property
    def E_eff(self) -> float:
        """E in experts of full width D: a routed expert in a latent space counts for less than one."""
        return self.E if self.D_r == self.D else named("E_eff", self.shared + self.E_r * self.D_r / self.D)

    @property
    def k_eff(self) -> float:
        """k in experts of full width D."""
        return self.k if self.D_r == self.D else named("k_eff", self.shared + self.k_r * self.D_r / self.D)
