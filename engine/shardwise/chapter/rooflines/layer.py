"""The unsharded layer, the model around it, and the chip that runs it."""

from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import looked_up, named


@quantity("layer.flops", "flops", "One layer's forward FLOPs on the whole batch; backward takes twice that.")
def forward_flops(s: Setup) -> float:
    return 4 * s.B * s.D * s.k_eff * s.F


@quantity("layer.weight_bytes", "bytes", "One layer's two matrices in bf16, over all its experts.")
def weight_bytes(s: Setup) -> float:
    return 4 * s.D * s.E_eff * s.F


@quantity("layer.activation_bytes", "bytes", "One layer's input or output in bf16, for the whole batch.")
def activation_bytes(s: Setup) -> float:
    return 2 * s.B * s.D


@quantity("model.sparsity", "times", "The weights that a layer holds, over those that one token uses.")
def sparsity(s: Setup) -> float:
    return s.E_eff / s.k_eff


@quantity("model.held", "number", "E, counted in experts of full width: a latent one counts for less.")
def experts_held(s: Setup) -> float:
    return s.E_eff


@quantity("model.used", "number", "k, counted in experts of full width: a latent one counts for less.")
def experts_used(s: Setup) -> float:
    return s.k_eff


@quantity("model.used_width", "number", "The feed-forward width that one token meets, over all its experts.")
def used_width(s: Setup) -> float:
    return s.k_eff * s.F


@quantity("model.params", "count", "Parameters, counted from the real architecture.")
def params(s: Setup) -> float:
    return s.params


@quantity("model.active_params", "count", "The parameters that one token uses, embeddings included.")
def active_params(s: Setup) -> float:
    return s.active_params


@quantity("model.layer_params", "count", "The parameters that L two-matrix layers would hold.")
def two_matrix_params(s: Setup) -> float:
    return 2 * s.L * s.D * s.E_eff * s.F


@quantity("model.routed", "number", "Routed experts in a layer: E without the shared ones.")
def routed_experts(s: Setup) -> float:
    return s.E - s.shared


@quantity("model.routed_used", "number", "Routed experts that one token visits: k without the shared ones.")
def routed_experts_used(s: Setup) -> float:
    return s.k - s.shared


@quantity("model.routed_width", "number", "The width that routed experts work on: D, or a latent width.")
def routed_width(s: Setup) -> float:
    return s.D_r


@quantity("model.moe", "flag", "Whether the model is a mixture of experts.")
def is_moe(s: Setup) -> bool:
    return s.is_moe


@quantity("model.latent", "flag", "Whether routed experts work in a latent space.")
def is_latent(s: Setup) -> bool:
    return bool(s.model.expert_latent)


@quantity("chip.tpu", "flag", "Whether chips are joined in a torus, as TPUs and Trainium are.")
def is_tpu(s: Setup) -> bool:
    return s.is_torus


@quantity("chip.gpu", "flag", "Whether chips are GPUs, in nodes or racks with no torus.")
def is_gpu(s: Setup) -> bool:
    return not s.is_torus


@quantity("chip.axes", "number", "The axes of the torus; 0 on a switched fabric.")
def torus_axes(s: Setup) -> float:
    return looked_up("axes of the torus", s.torus_axes, like=s.C)


@quantity("chip.flops", "flops/s", "The compute rate in force: C, scaled if the numbers are measured.")
def flops_per_s(s: Setup) -> float:
    return s.C


@quantity("chip.ici", "bytes/s", "The fast link's rate in force: W_ici, scaled if the numbers are measured.")
def ici_bytes_per_s(s: Setup) -> float:
    return s.W_ici


@quantity("chip.dcn", "bytes/s", "The scale-out rate in force: W_dcn, scaled if the numbers are measured.")
def dcn_bytes_per_s(s: Setup) -> float:
    return s.W_dcn


@quantity("chip.egress", "bytes/s", "The scale-out rate of one whole pod or node.")
def domain_egress_bytes_per_s(s: Setup) -> float:
    return s.domain * s.W_dcn


@quantity("chip.alpha", "number", "The FLOPs that a chip does while one byte crosses one fast link.")
def intensity(s: Setup) -> float:
    return named("α_ici", s.C / s.W_ici)
