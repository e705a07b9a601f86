"""How unevenly a router spreads tokens over the chips that hold the experts."""

from math import sqrt

from shardwise.job.job import Job

# The standard deviation of an expert's tokens, over their mean. tools/router_load.py measures both on a
# trained router; see docs/estimator.md. A bias that follows the load removes the router's lasting
# preferences, and leaves only what varies from one text to the next.
LOSS_BALANCED_SPREAD, BIAS_BALANCED_SPREAD = 0.7, 0.37


def _expected_maximum(draws: int) -> float:
    """The mean of the largest of so many standard normal draws, by Blom's and Tukey's approximations."""
    share = (draws - 3 / 8) / (draws + 1 / 4)
    deviations: float = 4.91 * (share**0.14 - (1 - share) ** 0.14)
    return deviations


def lasting_imbalance(job: Job, ep: int) -> float:
    """The part of `imbalance` that falls on one chip in every layer. A stated figure is taken to."""
    return (job.routing_imbalance or 1.0) if ep > 1 else 1.0


def imbalance(job: Job, ep: int) -> float:
    """The tokens that the experts of a layer's busiest chip get, over an even share."""
    model = job.model
    if job.routing_imbalance or ep == 1 or not model.is_moe:
        return lasting_imbalance(job, ep)
    spread = BIAS_BALANCED_SPREAD if model.router and model.router.expert_bias else LOSS_BALANCED_SPREAD
    # The more experts a chip holds, the more their loads even out. The more chips, the worse the worst.
    busiest = 1 + _expected_maximum(ep) * spread / sqrt(model.experts / ep)
    # No expert gets a token twice, and no chip gets more than all of them.
    return min(busiest, model.experts / model.top_k, ep)
