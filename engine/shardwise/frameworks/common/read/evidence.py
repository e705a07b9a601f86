"""What shows whose file it is: the programs that it starts, and the names of its settings."""

import re
from collections.abc import Iterator

from shardwise.errors import InputError, quoted
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.shell.words import Word

# A script may prepare its data or its checkpoint with other software than it trains with.
_TOOL = re.compile(r"(convert|preprocess|download|export|merge|eval)[^/]*$|^(pip3?|git|hf|conda|module) ")
# Ways on from a refusal.
BY_HAND = (
    "Describe the run yourself, with the planner page’s controls or with the flags of “shardwise review”: "
    "--model, --hardware, --chips, --seq-len, --global-batch, --tp, --zero, --finetune and so on"
)
BY_LOG = f"If its log lists all of Megatron’s arguments, give that alone. If not, d{BY_HAND[1:]}"
# What such a file is, and why it is refused.
ROLLOUTS = (
    "of a run with rollouts",
    "Shardwise does not price generation, which often takes most of such a run. It can price the policy’s "
    f"update alone. {BY_HAND}",
)


def programs_of(words: list[Word]) -> Iterator[str]:
    """Each Python file, shell file and module that a command names, and each word with its subcommand.

    A program such as `swift sft` may stand anywhere after `srun`, `docker run` or the like.
    """
    texts = [word.text.strip("\"'") for word in words]
    for before, text, after in zip(["", *texts], texts, [*texts[1:], ""], strict=False):
        if before in ("-m", "--module") or (text.endswith((".py", ".sh")) and not text.startswith("-")):
            yield text
        elif not before.startswith("--") and re.fullmatch("[a-z][a-z_-]*", after) and text[:1] != "-":
            yield f"{text.rpartition('/')[2]} {after}"


def training_commands(file: RunFile) -> list[list[Word]]:
    """Those that may start the training."""
    return [words for words in file.script.commands if not any(map(_TOOL.search, programs_of(words)))]


def launches(file: RunFile, pattern: str) -> bool:
    """Whether it starts a program in whose path or module the pattern is found."""
    return any(re.search(pattern, one) for words in file.script.commands for one in programs_of(words))


def refusal(file: RunFile, what: str, way_on: str) -> InputError:
    """`what` completes “The file is …”, and `way_on` is a sentence. Neither holds any of the file's text."""
    return InputError(f"{quoted(file.name, 80)} is {what}. {way_on}")
