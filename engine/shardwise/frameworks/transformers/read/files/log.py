"""What Trainer prints and saves of a run: its log, trainer_state.json and its files of results.

All of them name their figures alike, and a long trainer_state.json is never parsed, so all are read as text.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from math import ceil, floor
from statistics import fmean

from shardwise.frameworks.common.read.evidence import ROLLOUTS, refusal
from shardwise.frameworks.common.read.logs import (
    PEAK_MEMORY,
    STEP_TIME,
    Step,
    distinct_steps,
    printed_settings,
    steady,
)
from shardwise.frameworks.common.read.progress_bar import training_progress
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.frameworks.transformers.read.files.sections import LOGGED
from shardwise.inputs.settings import Setting, Table

# A resumed run divides the time of its last session by the steps of all, so this is kept apart.
WHOLE_RUN_STEP = f"{LOGGED}whole_run_step_s"
_GIB = 2**30
_ROUNDING = 0.0005  # of a rate, which Trainer gives to three decimals
_MOST_ERROR = 0.02
_SIGNS = (
    r"\* Running training \*",
    r"""train_samples_per_second['" ]""",
    r"""\{'loss': [^\n]{0,2000}'epoch': """,
    r'"(?:log_history|total_flos)":',
    r'\{"current_steps": ',
    r"TrainingArguments\(\n",
)
_OF_ROLLOUTS = re.compile(r"""(?:reward_std|completions/mean_length|objective/kl)['"]: """)
_ANNOUNCED = {
    "Num examples": "samples",
    "Instantaneous batch size per device": "microbatch",
    "Total train batch size (w. parallel, distributed & accumulation)": "global_batch",
    "Gradient Accumulation steps": "accumulation",
    "Number of trainable parameters": "trained",
}
# Axolotl's, and then ms-swift's, which is of reserved memory.
_PEAKS = ("memory/max_allocated (GiB)", "memory/max_mem_allocated(gib)", "memory(GiB)")
_MEMORY_DELTAS = (
    "before_init_mem_gpu", "init_mem_gpu_alloc_delta", "train_mem_gpu_alloc_delta",
    "train_mem_gpu_peaked_delta",
)  # fmt: skip


def _figures(text: str, name: str) -> Iterator[tuple[float, int]]:
    """Each with its place. It is written as in JSON, as in a dictionary, or in a table of metrics."""
    number = r"(-?\d{1,18}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,2})?)(?![\w:.])"
    for found in re.finditer(rf"""{re.escape(name)}(?:['"] ?: ?['"]?| += +){number}""", text):
        if not re.match(r"[\w/]", text[max(0, found.start() - 1) : found.start()]):
            yield float(found[1]), found.start()


def _last(file: RunFile, name: str) -> Setting | None:
    figures = list(_figures(file.text, name))
    return file.logged(name, *figures[-1]) if figures else None


def _announced(file: RunFile) -> Table:
    """The lines under “Running training”. An evaluation announces its own examples in the same words."""
    start = file.last(r"\* Running training \*")
    table = {}
    for words, name in _ANNOUNCED.items() if start else ():
        assert start
        pattern = re.compile(rf"{re.escape(words)} = (\d[\d,]{{0,15}})")
        if found := pattern.search(file.text, start.end(), start.end() + 6000):
            label = re.sub(r" \(.*", "", words).lower().replace(" ", "_")
            table[LOGGED + name] = file.logged(label, int(found[1].replace(",", "")), found.start())
    return table


def _printed_arguments(file: RunFile) -> Table:
    """Trainer's examples print their `TrainingArguments`, with one on each line."""
    block = file.last(r"TrainingArguments\(\n((?:\w+=[^\n]*\n){1,400})")
    if not block:
        return {}
    lines = re.compile(r"(?m)^(\w+)=([^\n]*),$").finditer(file.text, *block.span(1))
    # An enum prints as its class and member, and tables as Python, which the run's own files give better.
    return printed_settings(
        file,
        (
            (line[1], line[2].removeprefix("OptimizerNames.").lower(), line.start())
            for line in lines
            if line[2] != "None" and not re.search(r"[{(]", line[2])
        ),
    )


def _seconds(clock: str) -> float:
    return sum(float(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))


def _timed_steps(file: RunFile) -> list[Step]:
    """By the progress bar, or else by the clock in LLaMA-Factory's trainer_log.jsonl."""
    bars = training_progress(file.text) if file.is_log else []
    if steps := [Step(bar.step, bar.step_time_s, bar.position) for bar in bars if bar.step_time_s]:
        return distinct_steps(steps)
    lines = file.printed(r'\{"current_steps": (\d{1,9}), [^\n]{0,999}"elapsed_time": "(\d{1,2}:\d\d:\d\d)"')
    clocks = [(int(line[1]), _seconds(line[2]), line.start()) for line in lines]
    # The clock counts whole seconds, so a stretch has to be long.
    start = None
    for step, elapsed_s, position in clocks:
        if not start or step < start[0] or elapsed_s < start[1]:
            start, steps = (step, elapsed_s), []
        elif elapsed_s - start[1] >= 1 / _MOST_ERROR and step > start[0]:
            steps.append(Step(step, (elapsed_s - start[1]) / (step - start[0]), position))
            start = (step, elapsed_s)
    return steps


def _steady_step(file: RunFile) -> Setting | None:
    if step := steady(file, _timed_steps(file)):
        return file.logged(STEP_TIME, round(step.figure, 4), step.position)
    if speed := _last(file, "train_speed(s/it)"):
        return speed._replace(name=STEP_TIME) if speed.value > 0 else None
    rate = _last(file, "train_speed(iter/s)")
    return rate._replace(name=STEP_TIME, value=1 / rate.value) if rate and rate.value > 0 else None


def _token_counts(file: RunFile) -> Iterator[tuple[float, float, int]]:
    """A step, TRL's running count of tokens at it, and its place. A log has the step only in its bar."""
    counts = list(_figures(file.text, "num_tokens"))
    bars = training_progress(file.text) if counts else []
    positions = [bar.position for bar in bars]
    for tokens, position in counts:
        entry = file.text[position : position + 2000].partition("}")[0]
        if stated := next(_figures(entry, "step"), None):
            yield stated[0], tokens, position
        elif before := bisect_left(positions, position):
            yield bars[before - 1].step, tokens, position


def _tokens_per_step(file: RunFile) -> Setting | None:
    """Without padding. The count starts again when a run is resumed, so only its last stretch is taken."""
    stretch: list[tuple[float, float, int]] = []
    for step, tokens, position in _token_counts(file):
        if stretch and (step < stretch[-1][0] or tokens < stretch[-1][1]):
            stretch.clear()
        stretch.append((step, tokens, position))
    if not stretch or stretch[0][0] == stretch[-1][0]:
        return None
    (first_step, first, _), (step, tokens, position) = stretch[0], stretch[-1]
    return file.logged("num_tokens", (tokens - first) / (step - first_step), position)


def _was_resumed(file: RunFile) -> bool:
    """Trainer then spreads the loss of the last session over all the steps, as it does the time."""
    mean, losses = _last(file, "train_loss"), [loss for loss, _ in _figures(file.text, "loss")]
    if re.search("Resuming training from checkpoint|Continuing training from", file.text):
        return True
    return mean is not None and len(losses) > 4 and mean.value < 0.85 * fmean(losses)


def _whole_run_step(file: RunFile) -> Setting | None:
    runtime, rate = _last(file, "train_runtime"), _last(file, "train_steps_per_second")
    steps = _last(file, "global_step")
    if not rate:
        return None
    if _was_resumed(file):
        file.notes.append("Its run was resumed, so its total time gives no step time.")
    elif runtime and steps and steps.value > 0 and runtime.value > 0:
        return runtime._replace(value=runtime.value / steps.value)
    elif rate.value * _MOST_ERROR >= _ROUNDING:
        return rate._replace(value=1 / rate.value)
    return None


def _batch_of_rates(file: RunFile) -> Setting | None:
    """The samples in a step, if only one count fits the rounding and an epoch's short last step."""
    names = ("train_samples_per_second", "train_steps_per_second", "train_runtime", "epoch")
    samples, steps, runtime, epochs = (_last(file, name) for name in names)
    if not (samples and steps and runtime and epochs) or min(steps.value, epochs.value) <= 0:
        return None
    steps_in_epoch = steps.value * runtime.value / epochs.value
    if steps_in_epoch < 2 or steps.value <= _ROUNDING:
        return None
    least = (samples.value - _ROUNDING) / (steps.value + _ROUNDING)
    most = (samples.value + _ROUNDING) / (steps.value - _ROUNDING) / (1 - 1 / steps_in_epoch)
    return samples._replace(value=ceil(least)) if 0 < ceil(least) == floor(most) else None


def _peak(file: RunFile) -> Setting | None:
    for name in _PEAKS:
        if figures := [figure for figure in _figures(file.text, name) if figure[0] > 0]:
            gib, position = max(figures)
            return file.logged(PEAK_MEMORY, round(gib * _GIB), position)
    # With `skip_memory_metrics` off, Trainer gives what each stage added, and how far the peak went beyond.
    deltas = [delta for name in _MEMORY_DELTAS if (delta := _last(file, name))]
    total = round(sum(delta.value for delta in deltas))
    is_whole = len(deltas) == len(_MEMORY_DELTAS) and total > 0
    return deltas[-1]._replace(name=PEAK_MEMORY, value=total) if is_whole else None


def logged_settings(file: RunFile) -> Table:
    """Empty if it is no output of Trainer's."""
    if not (file.is_log or file.content) or not any(re.search(sign, file.text) for sign in _SIGNS):
        return {}
    if _OF_ROLLOUTS.search(file.text):
        raise refusal(file, *ROLLOUTS)
    rewards = re.search(r"""rewards/chosen['"]: """, file.text)
    is_state = '"log_history"' in file.text
    found = {
        f"{LOGGED}output": file.logged("output", True, 0),
        f"{LOGGED}preferences": rewards and file.logged("rewards", True, rewards.start()),
        f"{LOGGED}state_microbatch": _last(file, "train_batch_size") if is_state else None,
        f"{LOGGED}batch_of_rates": _batch_of_rates(file),
        f"{LOGGED}samples_per_s": None if _was_resumed(file) else _last(file, "train_samples_per_second"),
        f"{LOGGED}tokens_per_step": _tokens_per_step(file),
        WHOLE_RUN_STEP: _whole_run_step(file),
        STEP_TIME: _steady_step(file),
        PEAK_MEMORY: _peak(file),
    }
    return _printed_arguments(file) | _announced(file) | {name: one for name, one in found.items() if one}
