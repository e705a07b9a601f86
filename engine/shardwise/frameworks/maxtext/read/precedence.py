"""Which of several files' settings holds, in the order of configs/pyconfig.py.

That is base.yml, a user's ymls from parent to child, the file of the `model_name`, and the command. The
importer lays all files' settings into one table, so each file also leaves a mark there that says what it was.
"""

import re

from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.frameworks.maxtext.configs import model_files
from shardwise.inputs.settings import Setting, Settings, Table, is_among

COMMAND, YML, NEEDS_FILE = "command", "yml", "needs a file"
_MARK = "maxtext layer: "


def layer(kind: str, file: RunFile, table: Table) -> Table:
    return {f"{_MARK}{kind}: {id(file)}": Setting(table, file.line(1), "")}


def _taken(settings: Settings, kind: str) -> list[Table]:
    names = [name for name in settings.table if name.startswith(f"{_MARK}{kind}: ")]
    for name in names:
        settings.written.pop(name, None)
    return [settings.table.pop(name).value for name in names]


def has_value(setting: Setting, value: object) -> bool:
    """However a yml, a command or a log spells it."""

    def items(one: object) -> list[str]:
        return [word for word in re.findall(r"[\w.+-]+", str(one)) if word.lower() not in ("none", "null")]

    stated, wanted = items(setting.value), items(value)
    return len(stated) == len(wanted) and all(is_among(a, [b]) for a, b in zip(stated, wanted, strict=True))


def model_name(settings: Settings) -> str:
    return settings.word("model_name", default="default").replace("-instruct", "")


def settle_layers(found: Findings) -> None:
    settings = found.settings
    commands, ymls, needs = (_taken(settings, kind) for kind in (COMMAND, YML, NEEDS_FILE))
    logged = {name for name, one in settings.table.items() if one.logged}
    final = logged.union(*commands)
    # Files are often renamed on their way here, so they are counted. One yml must end the chain.
    is_complete = not needs or (len(needs) <= len(ymls) and not all(ymls))
    if not is_complete and "base_emb_dim" not in logged:
        found.not_understood("base_config")
        found.notes.append(
            "The settings are laid over a yml that may set more. Give that file, or the run’s log."
        )
    for child in ymls:
        settings.table |= {name: one for name, one in child.items() if name not in final}
    of_model = model_files().get(found.maybe(lambda: model_name(settings)), {})
    for key, value in of_model.items():
        if key in final:
            continue
        written = settings.written.pop(key, None)
        if written and not has_value(written, value):
            found.notes.append(f"{key} was taken from the file of the model_name, which overrides a yml.")
        settings.table[key] = Setting(value, settings.table["model_name"].source, "model_name", logged=True)
