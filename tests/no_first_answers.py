"""Recording first answers is most of a build's work, and only a page that waits for its engine uses them."""

from unittest.mock import patch


def no_first_answers():
    return patch("shardwise_site.output.shell.first_answers", return_value=None)
