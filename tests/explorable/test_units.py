import pytest

from shardwise.chapter.subject import TRAINING
from shardwise.explorable.declaration import scope_of
from shardwise.explorable.units import UNITS, show


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0, "$0.00"),
        (-0.0, "$0.00"),
        (3e-7, "$0.0000003"),
        (0.0015, "$0.0015"),
        (0.05, "$0.05"),
        (0.09999, "$0.10"),
        (2.5, "$2.50"),
        (99.999, "$100"),
        (4e-12, "$4×10⁻¹²"),
        (-5, "-$5.00"),
        (-0.004, "-$0.004"),
        (-2.5e6, "-$2.5M"),
    ],
)
def test_dollars(value, shown):
    assert show(value, "dollars") == shown


@pytest.mark.parametrize("unit", UNITS)
def test_in_every_unit_only_zero_looks_like_zero_and_a_negative_is_the_positive_with_a_sign(unit):
    for value in [1.7e308, *(3 * 10.0**power for power in (-300, *range(-20, 31)))]:
        assert "3" in show(value, unit) or unit == "seconds" or value > 1e308
        assert show(value, unit) != show(0, unit)
        assert show(-value, unit) == f"-{show(value, unit)}"


def variable(**spec):
    return scope_of(TRAINING, {"variables": {"x": spec}}).variable("x")


@pytest.mark.parametrize(
    ("low", "high", "unit"),
    [
        ("0.001", "0.004", "dollars"),
        ("-5", "5", "dollars"),
        ("1e-15", "5e-15", "seconds"),
        ("1e-14", "1e-11", "number"),
    ],
)
def test_each_stop_of_a_small_slider_looks_different_and_can_be_typed_back(low, high, unit):
    slider = variable(default=low, min=low, max=high, unit=unit)
    texts = [slider.show(stop) for stop in slider.stops]
    assert len(set(texts)) == len(texts) > 10
    assert [slider.read(text) for text in texts] == pytest.approx(slider.stops, rel=1e-9, abs=0)


def test_a_share_over_200_percent_survives_a_link():
    growth = variable(default="50", min="0", max="300%", unit="percent")
    assert growth.default == 0.5
    assert [growth.read(text) for text in ("2.5", "2.5%", "250")] == [2.5, 0.025, 2.5]
