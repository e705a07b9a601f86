"""Greek letters by their names, since a page's names are in English letters."""

# In Unicode's order. The dash stands for the final sigma.
_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho - sigma tau "
    "upsilon phi chi psi omega"
)
_SMALL = {name: chr(ord("α") + at) for at, name in enumerate(_NAMES.split()) if name != "-"}
LETTERS = _SMALL | {name.title(): letter.upper() for name, letter in _SMALL.items()}
# These are the forms that LaTeX's \epsilon and \phi have.
LETTERS |= {"epsilon": "ϵ", "phi": "ϕ", "varepsilon": "ε", "varphi": "φ"}


def with_greek_letter(name: str) -> str:
    """theta is θ, and omega_0 is ω_0."""
    base, mark, subscript = name.partition("_")
    return LETTERS.get(base, base) + mark + subscript
