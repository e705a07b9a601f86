"""The subject of training, as the generator takes it: its hooks, its symbols and its bar."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shardwise_site.subject import SiteSubject


def training_site() -> "SiteSubject":
    """It brings the figures and the planner, so the generator loads it only once the files have been read."""
    from shardwise_site.training.subject import TRAINING_SITE

    return TRAINING_SITE
