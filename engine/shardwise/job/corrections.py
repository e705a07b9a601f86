"""How one cluster differs from the measured runs, term by term. planner/calibration finds them."""

from typing import NamedTuple

from shardwise.estimator.constants import Constants

# The constants that each correction multiplies. Those of the links and of memory apply where they are used.
_SCALED = {
    "kernel_rate": ("ampere_rate", "hopper_rate", "blackwell_rate", "small_tpu_rate", "large_tpu_rate"),
    "attention_rate": ("attention_rate", "tpu_attention_rate"),
    "memory_traffic": ("compiled_passes", "fused_passes", "mixed_passes", "eager_passes", "score_passes"),
    "launch_time": ("launch_s",),
    "step_overhead": ("step_overhead_s",),
    "latency": ("rendezvous_s", "ring_hop_s"),
    "overlap": ("activation_overlap", "weight_overlap"),
}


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

    def applied(self, constants: Constants) -> Constants:
        scaled = {
            name: getattr(constants, name) * getattr(self, term)
            for term, names in _SCALED.items()
            for name in names
        }
        return constants._replace(**scaled | {name: min(1.0, scaled[name]) for name in _SCALED["overlap"]})


UNCORRECTED = Corrections()
