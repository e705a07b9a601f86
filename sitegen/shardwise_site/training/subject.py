"""The chapter as a site's subject. The commands pass this record to the generator."""

from shardwise.chapter.subject import TRAINING
from shardwise.explorable.scope import Scope
from shardwise_site.subject import ControlBar, SiteSubject
from shardwise_site.training.code import training_code
from shardwise_site.training.hooks import accuracy, bridge, measured_steps, planner, table, verdict
from shardwise_site.training.symbols import MEANINGS

_BAR = ControlBar(
    label="Model, hardware and batch",
    rows=(("model", "D", "F", "L", "E", "k", "shared"), ("hardware", "C", "W_ici", "numbers")),
    pinned=("B",),
    frame_label="Model and hardware",
    in_frames=("model", "hardware", "numbers"),
)


def _figure_footer(scope: Scope, case: str) -> list[str]:
    model, hardware, numbers = (
        scope.name_of(key, case) for key in ("words.model", "words.hardware", "numbers")
    )
    return [model, hardware, f"'spec rates' if {numbers} == 'spec' else 'measured rates'"]


TRAINING_SITE = SiteSubject(
    engine=TRAINING,
    code=training_code,
    late_code_name="estimator",
    roles={"verdict": verdict.VERDICT, "bridge": bridge.BRIDGE},
    blocks={
        "table": table.TABLE,
        "measured-steps": measured_steps.MEASURED_STEPS,
        "planner": planner.PLANNER,
        "accuracy": accuracy.ACCURACY,
    },
    meanings=MEANINGS,
    bar=_BAR,
    shown_when={"axes": "chip.tpu", "M_TP": "chip.tpu"},
    figure_footer=_figure_footer,
    slow={name for name in TRAINING.quantities if name.startswith("layout.")},
    styles=("training",),
    first_pages=("planner",),
)
