"""A job's `calibration`, turned into corrections for its cluster. See docs/check-a-run.md."""

from collections.abc import Iterator
from dataclasses import replace

from shardwise.catalog.hardware import Hardware
from shardwise.errors import InputError
from shardwise.estimator.flops import peak_flops_per_s
from shardwise.estimator.memory.peak import capacity
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.job.calibration import Entry, LinkTest, MeasuredRun
from shardwise.job.corrections import UNCORRECTED, Corrections
from shardwise.job.job import Job
from shardwise.job.measurements import Measured
from shardwise.notation import percent, seconds, size
from shardwise.planner.calibration.links import OF_ANOTHER_CHIP, doubt_of_test, link_corrections
from shardwise.planner.calibration.runs import TIME_TERMS, Seen, covering, with_peaks, with_steps
from shardwise.planner.defaults import complete_layout
from shardwise.planner.memory_uncertainty import memory_error
from shardwise.planner.steps import Steps, finish

# Times the estimate. Beyond these, a wrong unit, batch or layout is likelier than an unusual cluster.
_PLAUSIBLE_STEP, _PLAUSIBLE_PEAK = (0.5, 3.0), (0.6, 1.6)
_OVERFLOW = 1.03  # a run that went out of memory is taken to have needed this much of what it could use
_STRAY = 0.2  # a step that is still this far off disagrees with the others
_WORTH_SAYING = 0.02
_FITS_KEPT = 8
_fits: list[tuple[object, Corrections]] = []


def same_chip(one: Hardware, other: Hardware) -> bool:
    """A cluster's memory and scale-out network may be restated, and it is still the same kind."""
    return all(getattr(one, figure) == getattr(other, figure) for figure in ("family", "C", "W_hbm", "W_ici"))


class _Evidence:
    """The entries that can be believed, and a sentence on each of the others."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.steps: list[Seen] = []
        self.peaks: list[Seen] = []
        self.questioned: list[str] = []

    def doubts(self, number: int, clause: str | None, what: str = "Calibration entry") -> bool:
        if clause:
            self.questioned.append(f"{what} {number} is not used: {clause}.")
        return bool(clause)

    def add_run(self, number: int, run: MeasuredRun, links: Corrections) -> None:
        measured = run.measured
        if not same_chip(self._job.hardware, run.job.hardware):
            self.doubts(number, OF_ANOTHER_CHIP)
            return
        try:
            layout = complete_layout(Workload(run.job)).layout
        except InputError as error:
            self.doubts(number, str(error).rstrip("."))
            return
        if measured.step_time_s:
            step = Seen(number, run.job, layout, measured.step_time_s)
            if not self.doubts(number, _doubt_of_step(step, links), "The step time of calibration entry"):
                self.steps.append(step)
        if measured.out_of_memory:
            # Every estimate imports this module, and the frameworks' losses come with that one.
            from shardwise.planner.failure import diagnose

            failure = diagnose(run.job, layout, measured)
            layout = layout._replace(**failure.proven)
            if not failure.is_of_a_step:
                measured = Measured(peak_memory_bytes=measured.peak_memory_bytes)
        if measured.out_of_memory or measured.peak_memory_bytes:
            self._add_memory(Seen(number, run.job, layout, measured.needed_bytes), measured)

    def _add_memory(self, peak: Seen, measured: Measured) -> None:
        if measured.out_of_memory:
            overflow = _OVERFLOW * capacity(peak.job, framework_named(peak.layout.framework)).chip
            needed = max(overflow, peak.value)
            if peak.estimated_bytes(UNCORRECTED) >= needed:
                return  # The estimate foresaw it.
            peak = peak._replace(value=needed, least_bytes=needed)
        else:
            # So much keeps the peak inside the estimate's range.
            peak = peak._replace(least_bytes=peak.value * (1 - memory_error(peak.job, peak.layout)))
        if not self.doubts(peak.number, _doubt_of_peak(peak, measured), "The memory of calibration entry"):
            self.peaks.append(peak)


def _doubt_of_step(step: Seen, links: Corrections) -> str | None:
    job, estimated = step.job, step.estimated_s(links)
    flops = Workload(job).flops_per_token.total * job.trained_tokens
    check = "Check its unit, the batch and the chips"
    if flops / step.value > job.chips * peak_flops_per_s(job.hardware, step.layout.precision):
        return f"a step of {seconds(step.value)} would be faster than the chips’ peak rate. {check}"
    if not _PLAUSIBLE_STEP[0] <= step.value / estimated <= _PLAUSIBLE_STEP[1]:
        return f"{seconds(step.value)} is too far from the estimate of {seconds(estimated)}. {check}"
    return None


def _doubt_of_peak(peak: Seen, measured: Measured) -> str | None:
    """One that is far too high is still used, since to leave it out would call that very run sure to fit."""
    estimated, memory = peak.estimated_bytes(UNCORRECTED), peak.job.hardware.HBM
    if not measured.is_of_chip_with(memory):
        return "its message is of a chip with another amount of memory"
    if peak.value > memory and not measured.out_of_memory:
        return f"{size(peak.value)} is more than the chip has"
    if peak.value < _PLAUSIBLE_PEAK[0] * estimated:
        check = "Check the layout and the model"
        return f"{size(peak.value)} is too far from the estimate of {size(estimated)}. {check}"
    return None


def _moved(found: Corrections, evidence: _Evidence, tests: int) -> Iterator[str]:
    used = len({seen.number for seen in (*evidence.steps, *evidence.peaks)}) + tests
    if not used:
        return
    words = {name: term.words for name, term in TIME_TERMS.items()} | {"activations": "the activations’ size"}
    shifts = {words[name]: getattr(found, name) - 1 for name in words}
    moves = [
        f"{term} is {percent(round(abs(shift), 2))} {'higher' if shift > 0 else 'lower'}"
        for term, shift in sorted(shifts.items(), key=lambda item: -abs(item[1]))
        if abs(shift) >= _WORTH_SAYING
    ]
    if found.extra_bytes >= 1e8:
        moves.append(f"each chip holds {size(found.extra_bytes)} more")
    measurements = "1 measurement" if used == 1 else f"{used} measurements"
    yield f"Calibrated on {measurements}: {'; '.join(moves) or 'the defaults hold'}."
    for peak in evidence.peaks:
        if peak.value > _PLAUSIBLE_PEAK[1] * (estimated := peak.estimated_bytes(UNCORRECTED)):
            yield (
                f"Nothing explains the memory of calibration entry {peak.number}: it needed "
                f"{size(peak.value)}, against an estimate of {size(estimated)}. Every layout is taken to "
                "need the difference too. Check that entry’s layout and model."
            )
    for step in evidence.steps:
        if abs((estimated := step.estimated_s(found)) / step.value - 1) > _STRAY:
            yield (
                f"No likely cluster explains calibration entry {step.number}: its step took "
                f"{seconds(step.value)}, and is still estimated at {seconds(estimated)}."
            )


def _corrections(job: Job) -> Steps[Corrections]:
    evidence, tests = _Evidence(job), []
    entries: list[tuple[int, Entry]] = list(enumerate(job.calibration, 1))
    for number, entry in entries:
        if isinstance(entry, LinkTest) and not evidence.doubts(number, doubt_of_test(job, entry)):
            tests.append(entry)
    found, tested = yield from link_corrections(job, tests)
    for number, entry in entries:
        if isinstance(entry, MeasuredRun):
            evidence.add_run(number, entry, found)
            yield
    if evidence.steps:
        found = yield from with_steps(found, evidence.steps, tested)
    if evidence.peaks:
        found = covering((yield from with_peaks(found, evidence.peaks)), evidence.peaks)
    return found._replace(
        moved=tuple(_moved(found, evidence, len(tests))), questioned=tuple(evidence.questioned)
    )


def calibrating(job: Job) -> Steps[Job]:
    """The job with its `corrections`, which every estimate of it then uses."""
    if not job.calibration:
        return job if job.corrections is UNCORRECTED else replace(job, corrections=UNCORRECTED)
    key = job.hardware, job.calibration
    found = next((corrections for known, corrections in _fits if known == key), None)
    if found is None:
        found = yield from _corrections(job)
        _fits[:] = [(key, found), *_fits[: _FITS_KEPT - 1]]
    return job if job.corrections is found else replace(job, corrections=found)


def calibrated(job: Job) -> Job:
    return finish(calibrating(job))
