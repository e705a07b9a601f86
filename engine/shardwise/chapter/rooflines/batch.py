"""What a batch costs the optimizer, after McCandlish et al. (2018): steps against data, for one loss."""

from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup


@quantity("batch.steps", "times", "The steps that reach a given loss, over the fewest that any batch needs.")
def steps_over_fewest(s: Setup) -> float:
    return 1 + s.B_crit / s.B


@quantity("batch.data", "times", "The tokens that reach a given loss, over the fewest that any batch needs.")
def tokens_over_fewest(s: Setup) -> float:
    return 1 + s.B / s.B_crit


@quantity("batch.saving", "percent", "The share of the steps that doubling the batch would save.")
def saved_by_doubling(s: Setup) -> float:
    return s.B_crit / (2 * (s.B + s.B_crit))
