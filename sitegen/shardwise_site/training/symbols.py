"""The chapter's symbols, with the definitions that they show on hover."""

from shardwise.chapter.variables import VARIABLES

MEANINGS: dict[str, str] = {
    **{
        name: VARIABLES[name].meaning
        for name in (
            *("B", "B_crit", "T", "D", "F", "L", "E", "k", "C", "W_ici", "W_dcn", "HBM"),
            *("DP", "TP", "PP", "EP", "CP", "M_TP", "MFU"),
        )
    },
    "E_r": "The routed experts in a layer: E without the shared ones.",
    "k_r": "The routed experts that a token visits: k without the shared ones.",
    "E_eff": "E, counted in experts of full width: a latent one counts for less.",
    "k_eff": "k, counted in experts of full width: a latent one counts for less.",
    "D_r": "The latent width that routed experts work on.",
    "W_DP": "The bandwidth that a chip's slice of the weights gets in the mix.",
    "W_TP": "The bandwidth that a TP group gets in the mix.",
    "η_C": VARIABLES["eta_C"].meaning,
    "η_ici": VARIABLES["eta_ici"].meaning,
    "η_dcn": VARIABLES["eta_dcn"].meaning,
    "α_ici": "C over the rate of one fast link.",
    "W": "The bandwidth that a group of chips gets, which depends on where the group sits.",
    "α": "C over W: the FLOPs that a chip does while one byte crosses the link.",
    "G": VARIABLES["domain"].meaning,
    "N": "All the chips of a mix: DP times TP.",
    "H": "The width of all the query heads together; its mean with the values' width, if they differ.",
    "H_kv": "The width of all the key heads together, or of the value heads.",
    "M": VARIABLES["microbatches"].meaning,
    "M_DP": "The torus axes that FSDP keeps in the mix.",
}
