"""The ways in. Each has a sentence of its own, which must say the job that is planned."""

from shardwise.errors import InputError
from shardwise.explorable.scope import MAIN, Scope
from shardwise.explorable.state import State
from shardwise.planner_page.question import checks_a_run, fine_tunes, question_of


def _as_its_sentence_has_it(state: State) -> dict[str, str]:
    """The sentence on pre-training gives the batch in tokens, and the other two give it in sequences."""
    counts_sequences = checks_a_run(state) or fine_tunes(state)
    settings = {"mode": "finetune"} if state["mode"] == "plan" and counts_sequences else {}
    if counts_sequences == bool(state["global_batch"]):
        return settings
    try:
        job = question_of(state).unpinned
    except InputError:
        return settings
    if counts_sequences:
        return settings | {"global_batch": str(job.global_batch)}
    return {"B": str(job.batch_tokens), "global_batch": ""}


def restate(scope: Scope) -> None:
    """Puts the same job in the terms of its way's sentence. An older link or a file may use others."""
    settings = _as_its_sentence_has_it(scope.states[MAIN])
    scope.change((scope.name_of(key), text) for key, text in settings.items())
