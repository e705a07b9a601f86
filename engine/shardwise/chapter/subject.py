"""The chapter as a page's subject."""

from shardwise.chapter.constraints import CONSTRAINED, checked_by, conflict_in
from shardwise.chapter.figures.registry import FIGURES
from shardwise.chapter.presets import PRESETS
from shardwise.chapter.resolve import LONE_NUMBERS, setup_of
from shardwise.chapter.rooflines.schemes import QUANTITIES
from shardwise.chapter.variables import VARIABLES
from shardwise.explorable.subject import Notation, Subject, Wording

_VERDICT = Wording(
    words={True: "compute-bound", False: "communication-bound", None: "not applicable"},
    explained_by=lambda source: (source.replace(".compute_bound", ".ratio"), "times"),
)
_NOTATION = Notation(
    symbols={"domain": "G", "microbatches": "M", "eta_C": "η_C", "eta_ici": "η_ici", "eta_dcn": "η_dcn"},
    unit_by_letter={"t": "seconds", "W": "bytes/s"},
    familiar=("N", "E_r", "k_r"),
)

TRAINING = Subject(
    name=f"{__name__}:TRAINING",
    variables=VARIABLES,
    quantities=QUANTITIES,
    figures=FIGURES,
    presets=PRESETS,
    wordings={"verdict": _VERDICT},
    notation=_NOTATION,
    givens_of=setup_of,
    lone_numbers=LONE_NUMBERS,
    conflict_in=conflict_in,
    constrained=CONSTRAINED,
    checked_by=checked_by,
    late_module="shardwise.planner",
)
