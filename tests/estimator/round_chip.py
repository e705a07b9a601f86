"""A chip, curves and constants of round figures, so that times can be worked out by hand after any refit."""

from unittest.mock import patch

from shardwise.estimator.constants import Constants
from shardwise.estimator.execution import LayerExecution
from shardwise.estimator.time.curves import AttentionCurve, Curves, LinkCurve, MatmulCurve
from shardwise.estimator.workload import Workload
from shardwise.job.load import load_job

# Streaming kernels get 0.8 of W_hbm, which is 1e12 bytes/s, and the host link 0.4 of W_host, which is 1e10.
CHIP = {
    "base": "h100",
    "C": 1e14,
    "W_hbm": 1.25e12,
    "W_ici": 1e11,
    "W_dcn": 1e10,
    "eta_dcn": 1,
    "W_host": 2.5e10,
}
MODEL = {"layers": 4, "hidden": 1000, "ffn": 4000, "heads": 8, "head_dim": 125, "vocab": 2000, "gated": False}
MOE = {**MODEL, "experts": 8, "top_k": 2, "expert_ffn": 500}

LINK = LinkCurve(latency_s=0.0, share=1.0, few_ranks=0.0)
IDEAL = MatmulCurve(latency_s=0.0, share=1.0, traffic=0.0)
CURVES = Curves(
    IDEAL, 1.0, 1.0, IDEAL, AttentionCurve(0.0, 1.0, 0.0, 0.0, 0.0, 1.0), 2.0, LINK, LINK, LINK, LINK, False
)
# Every rate is the peak, and nothing else costs anything, until a test says so.
FREE = {name: float(name.endswith("_rate")) for name in Constants._fields} | {
    "cast_passes": 1e-12,
    "rack_launches": 1.0,
    "untuned_attention": 1.0,
    "fused_experts": 1.0,
}
HOW = LayerExecution((), (), False, False, tp_overlap=0.0, cp_overlap=0.0, ep_overlap=0.0, pp_overlap=0.0)


def workload(curves=None, constants=None, **keys):
    spec = {"model": MODEL, "hardware": CHIP, "chips": 8, "seq_len": 1000, "global_batch": 8, **keys}
    with patch("shardwise.estimator.workload.curves_of", return_value=CURVES._replace(**curves or {})):
        return Workload(load_job(spec), Constants(**FREE | (constants or {})))
