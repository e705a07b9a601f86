"""What is left in doubt by a training program, or a file of settings, that no reader claims."""

from shardwise.frameworks.common.read.evidence import training_commands
from shardwise.frameworks.common.read.launch_command import after_program
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.frameworks.common.read.unknown_keys import may_bear, plainly_bears
from shardwise.inputs.flags import flags_of, pairs_of
from shardwise.inputs.settings import Settings, Table


def program_settings(file: RunFile) -> Table | None:
    """What a script gives to the Python programs that it starts. It is None if it starts none."""
    given = [own for words in training_commands(file) if (own := after_program(words)) != words]
    return (
        {name: one for own in given for name, one in (pairs_of(own) | flags_of(own)).items()}
        if given
        else None
    )


def doubtful(settings: Table) -> list[str]:
    return [setting.spelt for name, setting in Settings(settings).unread_settings().items() if may_bear(name)]


def doubtful_keys(file: RunFile) -> list[str]:
    """A file of no known kind may be a tokenizer's, so only keys that plainly bear on the step count."""
    return [one.spelt for name, one in Settings(file.table).unread_settings().items() if plainly_bears(name)]
