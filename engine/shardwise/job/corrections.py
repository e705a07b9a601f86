"""How one cluster differs from the measured runs, term by term. planner/calibration finds them."""

from typing import NamedTuple


class Corrections(NamedTuple):
    """Multiples of the defaults, but for the last three."""

    kernel_rate: float = 1.0
    attention_rate: float = 1.0  # on top of `kernel_rate`
    memory_traffic: float = 1.0
    launch_time: float = 1.0
    step_overhead: float = 1.0
    fast_link: float = 1.0
    scale_out: float = 1.0
    latency: float = 1.0
    overlap: float = 1.0
    activations: float = 1.0
    extra_bytes: float = 0.0  # on each chip, beyond the tensors that the estimate knows
    moved: tuple[str, ...] = ()  # sentences on what the measurements changed
    questioned: tuple[str, ...] = ()  # sentences on those that were not used

    @property
    def sentences(self) -> tuple[str, ...]:
        return (*self.moved, *self.questioned)


UNCORRECTED = Corrections()
