"""One of a user's files, told apart by its content and read as far as its form allows."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from textwrap import dedent
from typing import Any

from shardwise.errors import InputError, quoted
from shardwise.frameworks.common.read.last_run import last_run_text
from shardwise.inputs.documents import decode_text, parse_document
from shardwise.inputs.python import Module, tree_of
from shardwise.inputs.settings import Setting, Source, Table
from shardwise.inputs.shell.launches import LauncherNames
from shardwise.inputs.shell.script import Script, read_script
from shardwise.inputs.slurm import directives, scheduler_variables
from shardwise.inputs.tables import looks_like_yaml, parsed_table, yaml_table, yaml_tables

MAX_BYTES = 64_000_000
MAX_SCRIPT = 1_000_000  # anything longer is read as a log
SCRIPT, LOG, YAML, PYTHON, DATA = "script", "log", "YAML", "Python", "JSON or TOML"

_COLOURS = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
_PRIVATE = re.compile("[\ue000\ue001\U000f0000-\U0010ffff]")
_LOG_MARKS = re.compile(
    r"elapsed time per iteration|-- arguments --|completed step: *\d|Config param \w|step: +\d+ +loss"
    r"|busbw| - INFO - |Traceback \(most|[Oo]ut of memory[.:]|RESOURCE_EXHAUSTED|\.{8} \w"
    r"|(?:rror|CUDA\]):? out of memory|BLAS_STATUS_ALLOC_FAILED|==\(\(====\)\)=="
    r"|\* Running training \*|\{'(?:loss|train_runtime)': |\* train metrics \*|\{\"current_steps\": "
    r"|\d(?:s/it|it/s)\]|TrainingArguments\(\n\w+="
)
_LAUNCH = re.compile(r"(?:torchrun|python3?|deepspeed|xpk) (?:[^\n]{0,20000}\\\n){0,500}[^\n]{0,20000}")
_FENCED = re.compile(r"^[ \t]*```[^\n]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)
_TEXT_BLOCK = re.compile(r"(?m)^( *+)(?:-|(?:- )?[\w.-]+:) ([|>])[-+]? *\n((?:\1 [^\n]*\n|\n)*+)")
_MOST_LAUNCHES = 20
_COMMANDS = ("torchrun", "accelerate launch", "swift (?:sft|pt|rlhf)", "trl (?:sft|dpo)")
_LAUNCHERS = LauncherNames(in_quotes=(*_COMMANDS, "deepspeed"), alone=_COMMANDS)


@dataclass
class RunFile:
    name: str
    text: str
    form: str
    table: Table = field(default_factory=dict)  # of YAML, JSON or TOML
    content: dict[str, Any] = field(default_factory=dict)  # of JSON or TOML
    nulls: Table = field(default_factory=dict)  # the keys of YAML that are stated with no value
    module: Module | None = None
    script: Script = field(default_factory=lambda: Script([], {}, [], {}))
    notes: list[str] = field(default_factory=list)

    @property
    def is_log(self) -> bool:
        return self.form == LOG

    def source(self, position: int, line: int = 0) -> Source:
        return self.line(line or self.text.count("\n", 0, position) + 1)

    def line(self, number: int) -> Source:
        return Source(self.name, number)

    def printed(self, pattern: str) -> Iterator[re.Match[str]]:
        """A log's lines that match. Start a pattern with plain text, which is far quicker to find."""
        return re.finditer(pattern, self.text if self.is_log else "")

    def last(self, pattern: str) -> re.Match[str] | None:
        found = None
        for found in self.printed(pattern):  # noqa: B007 (a list of them all could be huge)
            pass
        return found

    def logged(self, name: str, value: Any, position: int, line: int = 0) -> Setting:
        return Setting(value, self.source(position, line), name, logged=True)


def text_of(name: str, data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{quoted(name, 80)} is over {MAX_BYTES // 10**6} MB; give its first few thousand lines"
        )
    text = decode_text(data)
    # Ranks that write at once leave holes of zero bytes in a log.
    if "\0" in text:
        text = text.replace("\0", "")
        if not _LOG_MARKS.search(text):
            raise InputError(f"{quoted(name, 80)} is not a text file; save it as UTF-8")
    if not text.strip():
        raise InputError(f"{quoted(name, 80)} is empty")
    return _COLOURS.sub("", text if text.isascii() else _PRIVATE.sub("", text).replace("\xa0", " "))


def _only(text: str, spans: list[tuple[int, int]]) -> str:
    """These parts of the text, each still on its own line."""
    parts, at = [], 0
    for start, end in spans:
        parts += ["\n" * text.count("\n", at, start), text[start:end]]
        at = end
    return "".join(parts)


def _launches(text: str) -> str:
    """The commands that a log echoes near its start. Every rank may echo the same one."""
    found = [match for match in _LAUNCH.finditer(text, 0, MAX_SCRIPT // 4) if re.search("--|=", match[0])]
    spans = {match[0]: match.span() for match in found[:_MOST_LAUNCHES]}
    return _only(text, sorted(spans.values()))


def _as_data(name: str, text: str) -> RunFile | None:
    is_json = re.match(r'\s*(?://.*\s*|/\*.*\s*)?\{\s*["}/]', text) is not None
    suffix = ".json" if is_json else ".toml"  # the parser goes by a name's end
    try:
        content = parse_document(text, name if name.lower().endswith(suffix) else f"{name}, read as {suffix}")
    except InputError:
        # YAML may be written with braces too, as GPT-NeoX's is.
        if name.lower().endswith((".yml", ".yaml")) and re.match(r"(?:\s|#.*+)*+\{", text):
            return RunFile(name, text, YAML, yaml_table(name, text))
        if not _LOG_MARKS.search(text) and (is_json or re.search(r"(?m)^\[[a-z_.]+\] *\n\w+ = ", text)):
            raise
        return None
    is_shell = not is_json and not re.search(r"(?m)^[ \t]*(?:\[|[a-z_.]+ *=)", text)
    if is_shell or text.startswith("#!"):
        return None
    return RunFile(name, text, DATA, parsed_table(name, text, content), content)


def _as_python(name: str, text: str) -> RunFile | None:
    tree = tree_of(dedent(text)) if re.search(r"(?m)^ *(?:def |import |from )|\w\(\s*\w+=", text) else None
    is_python = re.search(r"(?m)^def \w+\(", text) and "<<" not in text and not _has_log_lines(text)
    if is_python and not tree:
        raise InputError(f"{quoted(name, 80)} is not valid Python; check it with “python -m py_compile”")
    if not tree or not any(isinstance(node, ast.Call) for node in ast.walk(tree)):
        return None
    try:
        return RunFile(name, text, PYTHON, module=Module(tree))
    except RecursionError:
        raise InputError(f"{quoted(name, 80)} is too long or too deeply nested to follow as Python") from None


def _has_log_lines(text: str) -> bool:
    """A comment may quote a log, but nccl-tests prints its table's head as one."""
    return bool(_LOG_MARKS.search(re.sub(r"(?m)^[ \t]*#(?!.*busbw).*", "", text)))


def _yaml_commands(text: str) -> str:
    """A Kubernetes job or the like holds its command in a block of text, which `>` folds into one line."""
    blocks = list(_TEXT_BLOCK.finditer(text + "\n"))
    lines = _only(text, [block.span(3) for block in blocks])
    is_folded = any(block[2] == ">" for block in blocks)
    return re.sub(r"(?<=[^\\\n])\n(?=[ \t]*\S)", " \\\\\n", lines) if is_folded else lines or _launches(text)


def run_file_of(name: str, text: str, others: Mapping[str, str]) -> RunFile:
    """`others` are the texts of the files that came with it, which a script may source."""
    is_short = len(text) <= MAX_SCRIPT
    blocks = [match.span(1) for match in _FENCED.finditer(text)] if is_short else []
    code = _only(text, blocks) if blocks else text
    if is_short and (parsed := _as_data(name, code) or _as_python(name, code)):
        return parsed
    is_log = not is_short or (not text.startswith("#!") and _has_log_lines(text))
    if not is_log and looks_like_yaml(code):
        table, nulls = yaml_tables(name, code)
        file = RunFile(name, text, YAML, table, nulls=nulls)
        file.script = read_script(name, _yaml_commands(code), {}, {}, _LAUNCHERS)
        return file
    notes: list[str] = []
    if is_log:
        text, notes = last_run_text(text)
        code = _launches(_only(text, blocks) if blocks and not notes else text)
    # A prompt that was pasted with the command.
    code = re.sub(r"(?m)^[ \t]*(?:\$|\++) (?=\S)", "", code)
    script = read_script(name, code, others, scheduler_variables(directives(name, code)), _LAUNCHERS)
    return RunFile(name, text, LOG if is_log else SCRIPT, script=script, notes=notes)
