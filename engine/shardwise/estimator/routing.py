"""How unevenly a router spreads tokens over the chips that hold the experts."""

from shardwise.estimator.job import Job


def imbalance(job: Job, ep: int) -> float:
    """The tokens that the busiest chip's experts get, over an even share."""
    return (job.routing_imbalance or 1.0) if ep > 1 else 1.0
