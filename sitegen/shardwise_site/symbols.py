"""The symbols of the text, with the definitions that they show on hover."""

from markupsafe import Markup

from shardwise.live.variables import VARIABLES

MEANINGS: dict[str, str] = {
    **{
        name: VARIABLES[name].meaning
        for name in (
            *("B", "T", "D", "F", "L", "E", "k", "C", "W_ici", "W_dcn", "HBM"),
            *("DP", "TP", "PP", "EP", "CP", "M_TP", "MFU"),
        )
    },
    "E_r": "The routed experts in a layer: E without the shared ones.",
    "k_r": "The routed experts that a token visits: k without the shared ones.",
    "W": "The bandwidth that a group of chips gets, which depends on where the group sits.",
    "α": "C over W: the FLOPs that a chip does while one byte crosses the link.",
    "G": VARIABLES["domain"].meaning,
    "N": "All the chips of a mix: DP times TP.",
    "H": "The width of all the query heads together.",
    "H_kv": "The width of all the key heads together, or of the value heads.",
    "M": VARIABLES["microbatches"].meaning,
    "M_DP": "The torus axes that FSDP keeps in the mix.",
}

# Variables that the text knows by a shorter symbol.
SYMBOL_OF = {"domain": "G", "microbatches": "M"}


def symbol_html(name: str) -> Markup:
    """A symbol outside an equation. Other names stay plain text."""
    if name not in MEANINGS:
        return Markup.escape(name)
    base, _, subscript = name.partition("_")
    lowered = Markup("<sub>{}</sub>").format(subscript) if subscript else ""
    return Markup('<span data-sym="{}">{}{}</span>').format(name, base, lowered)
