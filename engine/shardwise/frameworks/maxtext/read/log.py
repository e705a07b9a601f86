"""What MaxText prints as it trains or compiles. Each pattern follows the file named beside it."""

import re

from shardwise.frameworks.common.read.logs import (
    STEP_TIME,
    distinct_steps,
    printed_settings,
    steady,
    steps_of,
)
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.settings import Table

DEVICES, DEVICE_PEAK = "num_devices", "device_peak_bytes"
# common/metric_logger.py. A step of the batch's ramp-up is smaller than the job's.
_STEP = (
    r"completed step: *(?<!Phase\], completed step: )(?P<step>\d{1,12}), seconds: *(?P<figure>[\d.]{1,20})"
)
# trainers/pre_train/train_compile.py, and then utils/max_utils.py, which also prints that of the evaluation.
_PEAKS = (
    r"Peak memory: (\d{1,6}(?:\.\d+)?) GiB",
    r"Total (?<!eval\] Total )(?<!dropless\] Total )(?<!phase\] Total )"
    r"(?:estimated )?memory size: (\d{1,6}(?:\.\d+)?) GB",
)
_GIB = 2**30  # which is what it means by GB too
# configs/pyconfig.py prints an enum's member by its name.
_MEMBER = re.compile(r"[A-Z]\w+\.([A-Z][A-Z0-9_]*)")
_EMPTY_MEMBERS = ("CustomRule.DEFAULT", "TEGroupedGemmQuantizationType.EMPTY")


def _plain(value: str) -> str:
    member = _MEMBER.fullmatch(value.strip())
    if not member:
        return value
    return "" if member[0] in _EMPTY_MEMBERS else member[1].lower()


def log_settings(log: RunFile) -> Table:
    printed = log.printed(r"Config param (\w{1,80}): ([^\n]{0,1000})")
    table = printed_settings(log, ((found[1], _plain(found[2]), found.start()) for found in printed))
    if "lora" in table and "'enable_lora': True" in table["lora"].value:
        table["lora.enable_lora"] = table["lora"]._replace(value=True)
    if found := log.last(r"Num_devices: (\d+), shape"):  # utils/maxtext_utils.py
        table[DEVICES] = log.logged("Num_devices", found[1], found.start())
    if step := steady(log, distinct_steps(steps_of(log.printed(_STEP)))):
        table[STEP_TIME] = log.logged("step", step.figure, step.position)
    # Other programs print such a peak too, so the first form needs more evidence.
    found = next(filter(None, map(log.last, _PEAKS if table else _PEAKS[1:])), None)
    if found and float(found[1]):
        table[DEVICE_PEAK] = log.logged("memory", round(float(found[1]) * _GIB), found.start())
    return table
