"""Splits a long list of cases between `make test` and `make test-all`."""

import pytest


def sampled(cases, every):
    """As parameters of a test. All but one case in `every` are marked as part of a sweep."""
    return [
        pytest.param(case, marks=[pytest.mark.sweep] if at % every else []) for at, case in enumerate(cases)
    ]
