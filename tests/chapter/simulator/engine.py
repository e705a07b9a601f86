"""The engine's answers for the simulator's small layer, turned from times back into FLOPs and bytes."""

import pytest
from chapter.simulator.layer import B, D, F

from shardwise import bounds

C = 1e14
W_ICI = 1e11
W_DCN = 1e9


class Engine:
    def __init__(self, model="llama-3-70b", hardware="tpu-v5p", **variables):
        small = {"B": B, "D": D, "F": F, "C": C, "W_ici": W_ICI, "W_dcn": W_DCN}
        self.values = bounds(model, hardware, **(small | variables))

    def flops(self, time, times=1):
        return pytest.approx(self.values[time] * C * times, rel=1e-12)

    def bytes(self, time, rate, times=1):
        return pytest.approx(self.values[time] * rate * times, rel=1e-12)
