"""What was read from the reader's files, line by line, and the form that asks for the rest."""

from collections.abc import Iterator, Mapping, Sequence

from shardwise.catalog.approximations import doubt
from shardwise.catalog.model import Model
from shardwise.catalog.parameters import active_params, total_params
from shardwise.explorable.variable import Variable
from shardwise.notation import count
from shardwise.planner.importing import Imported
from shardwise.planner.wording import counted, listed
from shardwise.planner_page.declarations import PLANNER_VARIABLES
from shardwise.planner_page.menus import WITH_LONGER_MENUS
from shardwise.planner_page.variables import FINETUNE_VARIABLES, PIN_VARIABLES
from shardwise.reports.imported import origins
from shardwise.reports.render.html import render
from shardwise.reports.render.labels import label
from shardwise.reports.render.tags import Html, joined, tag, void_tag

_MANY_QUESTIONS = 6


def _origins(imported: Imported) -> Html | None:
    if not imported.sources:
        return None
    table = render([origins(imported, list(imported.sources))])
    return tag("details", tag("summary", "Where each value came from"), table)


def _notes(notes: list[str], unfolded: bool) -> Html | None:
    if unfolded or not notes:
        return joined(*(tag("p", note) for note in notes))
    title = f"{counted(len(notes), 'note')} on the reading"
    return tag("details", tag("summary", title), *(tag("p", note) for note in notes))


def _options(choices: Mapping[str, str], held: str) -> Iterator[Html]:
    return (
        tag("option", text, value=key, selected="" if key == held else None) for key, text in choices.items()
    )


def _variable_for(key: str) -> Variable | None:
    """The page's own control for an import's dotted key."""
    table, _, name = key.rpartition(".")
    if table == "finetune":
        return PLANNER_VARIABLES.get(FINETUNE_VARIABLES.get(name, ""))
    if table == "layout":
        return PLANNER_VARIABLES.get(PIN_VARIABLES.get(name, name))
    return (
        WITH_LONGER_MENUS.variables[key] if key in WITH_LONGER_MENUS.presets else PLANNER_VARIABLES.get(key)
    )


def _control(key: str, held: str) -> Html:
    variable = _variable_for(key)
    if variable is None or not variable.choices or (variable.is_open and key != "layout.offload"):
        return void_tag("input", name=key, value=held, autocomplete="off", spellcheck="false")
    held = {"true": "on", "false": "off"}.get(held, held)
    choices = {choice: text for choice, text in variable.choices.items() if choice != "any"}
    groups = [
        tag("optgroup", *_options({choice: choices[choice] for choice in group}, held), label=heading)
        for heading, group in variable.groups.items()
    ]
    return tag("select", tag("option", "choose", value=""), *(groups or _options(choices, held)), name=key)


def form(
    missing: list[str], suggested: Mapping[str, str], problem: str = "", needs: Sequence[str] = ()
) -> Html:
    """`needs` are the files that the given ones name."""
    fields = (
        tag("label.field", tag("span", label(key)), _control(key, suggested.get(key, ""))) for key in missing
    )
    asks = joined("Please fill in what the files do not say.")
    if needs:
        asks = joined("Drop ", _codes(list(needs)), " too, or fill in what the files do not say.")
    config = " For a model that is not listed, drop its config.json." if "model" in missing else ""
    log = " Or drop the run’s log, which may state them." if len(missing) > _MANY_QUESTIONS else ""
    return tag(
        "div.missing",
        tag("p.refused", problem) if problem else tag("p", asks, config, log),
        tag("div.fields", *fields),
        tag("button", "Use these values", type="button"),
    )


def _codes(names: list[str]) -> Html:
    return joined(*(joined(", " if at else "", tag("code", name)) for at, name in enumerate(names)))


def _doubts(names: list[str]) -> Html | None:
    """It leads the report, and the page takes nothing from the files until its button is pressed."""
    if not names:
        return None
    them = "it" if len(names) == 1 else "them"
    return tag(
        "div.missing.doubts",
        tag("p.refused", "No verdict yet. Shardwise does not understand ", _codes(names), "."),
        tag("p", f"That may change the run’s time or memory, and an estimate would leave {them} out."),
        tag("button", f"Ignore {them} and go on", type="button", name="ignore", value=",".join(names)),
    )


def _menus(imported: Imported) -> Iterator[Html]:
    for key, names in imported.choices.items():
        options = _options(dict(zip(names, names, strict=True)), names[0])
        yield tag(
            "div.fields.choices",
            tag("label.field", tag("span", label(key)), tag("select", *options, name=key)),
        )


def model_read(model: Model) -> Html:
    active = f", {count(active_params(model))} of them active" if model.is_moe else ""
    read = f"Read {model.name}: {count(total_params(model))} parameters{active}, in {model.layers:,} layers."
    return joined(*(tag("p", line) for line in (doubt(model), read) if line))


def files_read(imported: Imported, remarks: list[str], asking: Html | None = None) -> Html:
    """`remarks` say what the page did with the files."""
    files = listed([f"{name} ({kind})" for name, kind in imported.files])
    dismissed = imported.job.get("ignore")
    return joined(
        _doubts(imported.not_understood),
        tag("p", " ".join([f"Read {files}.", *remarks])),
        tag("p", "As you asked, the estimate leaves out ", _codes(dismissed), ".") if dismissed else None,
        *_menus(imported),
        asking,
        _notes(imported.notes, unfolded=bool(imported.not_understood) or "model" in imported.missing),
        _origins(imported),
    )
