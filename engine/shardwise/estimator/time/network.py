"""A job's mesh, with the rates and latencies that each kind of collective gets in a run."""

from shardwise.estimator.constants import Constants
from shardwise.estimator.software import age_years
from shardwise.estimator.time.curves import LinkCurve
from shardwise.job.job import Job
from shardwise.parallel.fabric import fabric_of
from shardwise.parallel.mesh import SWITCH_LATENCY_S, Group, Mesh

_THROUGH_HOST = 0.7  # assumed: without peer-to-peer, each piece is written to the host's memory and read back


class MeasuredMesh(Mesh):
    """Its groups run one kind of collective, which follows `curve` inside a domain of GPUs."""

    def __init__(self, job: Job, constants: Constants, curve: LinkCurve, across: float = 1.0) -> None:
        hardware = job.hardware
        W_dcn = hardware.W_dcn * hardware.eta_dcn * constants.scale_out_rate * across
        W_dcn /= 1 + constants.network_ageing * age_years(job.software_date)
        W_ici = hardware.W_ici * (hardware.eta_ici if hardware.is_torus else constants.nvlink_rate)
        if not hardware.peer_to_peer:
            W_ici *= _THROUGH_HOST
        W_ici, W_dcn = W_ici * job.corrections.fast_link, W_dcn * job.corrections.scale_out
        super().__init__(fabric_of(hardware)._replace(W_ici=W_ici, W_dcn=W_dcn), job.chips)
        self._curve = curve

    def _place(self, size: int, stride: int) -> Group:
        group, curve = super()._place(size, stride), self._curve
        if self.fabric.is_torus or group.peers <= 1:
            return group
        share = 1 / (1 / curve.share + curve.few_ranks / group.peers)
        return group._replace(
            W_inside=share * group.W_inside,
            W_axis=share * group.W_axis,
            latency_s=group.latency_s - SWITCH_LATENCY_S + curve.latency_s,
        )
