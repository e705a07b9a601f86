import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shardwise import InputError, notation
from shardwise.chapter.variables import VARIABLES
from shardwise.explorable.units import exact, show
from shardwise.inputs.numbers import read_number

seeded = settings(
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
    max_examples=200,
    database=None,
)


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("4M", "tokens", 4_000_000),
        ("4m", "tokens", 4_000_000),
        ("4e6", "tokens", 4_000_000),
        ("4.1M", "tokens", 4_100_000),
        ("4,194,304", "tokens", 4_194_304),
        ("4 194 304", "tokens", 4_194_304),
        ("4\u202f194\u202f304", "tokens", 4_194_304),
        ("4_194_304", "tokens", 4_194_304),
        ("4Mi", "tokens", 4_194_304),
        (" 4 million tokens ", "tokens", 4_000_000),
        ("1.5B", "tokens", 1_500_000_000),
        ("15T", "tokens", 15e12),
        ("4×10⁶", "tokens", 4_000_000),
        ("180 GB/s", "bytes/s", 180e9),
        ("180G", "bytes/s", 180e9),
        ("400 Gbit/s", "bytes/s", 50e9),
        ("400 Gb/s", "bytes/s", 50e9),
        ("400Gbps", "bytes/s", 50e9),
        ("80 GiB", "bytes", 80 * 2**30),
        ("96GB", "bytes", 96e9),
        ("459 TFLOP/s", "flops/s", 459e12),
        ("2.5 PFLOPS", "flops/s", 2.5e15),
        ("45%", "percent", 0.45),
        ("45", "percent", 0.45),
        ("0.45", "percent", 0.45),
        ("5 ms", "seconds", 0.005),
    ],
)
def test_numbers_read_as_people_type_them(text, unit, value):
    assert read_number(text, unit) == value


@pytest.mark.parametrize(
    ("text", "unit", "cause"),
    [
        ("4,19", "tokens", "ambiguous"),
        ("1,5M", "tokens", "ambiguous"),
        ("4.194.304", "tokens", "ambiguous"),
        ("1,000 000", "tokens", "ambiguous"),
        ("180 gb/s", "bytes/s", "bits or bytes"),
        ("4 GB/s", "tokens", "not a unit"),
        ("40 GB", "percent", "not a unit"),
        ("nan", "tokens", "not a number"),
        ("inf", "tokens", "not a number"),
        ("9" * 100, "tokens", "not a number"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(text, unit, cause):
    with pytest.raises(InputError, match=cause):
        read_number(text, unit)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("B", "0", "B goes from 1 to 100B"),
        ("B", "-4M", "B goes from"),
        ("B", "1e999", "B goes from"),
        ("TP", "2.5", "TP is a whole number"),
        ("MFU", "140%", "MFU goes from 1% to 100%"),
        ("hardware", "h1000", "nearest is “h100”"),
    ],
)
def test_a_variable_refuses_what_is_out_of_its_range(name, text, cause):
    with pytest.raises(InputError, match=cause):
        VARIABLES[name].read(text)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (2550, "tokens", "2,550"),
        (11.2439, "number", "11.2"),
        (999_999.6, "tokens", "1M"),
        (3_481_600, "tokens", "3.48M"),
        (70_553_706_496, "count", "70.6B"),
        (999.7e9, "bytes", "1 TB"),
        (1.8e11, "bytes/s", "180 GB/s"),
        (4.59e14, "flops/s", "459 TFLOP/s"),
        (0.0009996, "seconds", "1 ms"),
        (3 / 11, "percent", "27.3%"),
        (None, "tokens", "n/a"),
    ],
)
def test_numbers_are_shown_to_three_figures(value, unit, text):
    assert show(value, unit).replace("\xa0", " ") == text


@seeded
@given(st.floats(min_value=1e-3, max_value=1e19))
def test_a_link_keeps_a_value_exactly(value):
    assert read_number(exact(value), "bytes/s") == value


@pytest.mark.parametrize("variable", [v for v in VARIABLES.values() if v.stops], ids=lambda v: v.name)
def test_every_stop_can_be_set_and_typed_as_it_is_shown(variable):
    for stop in variable.stops:
        assert variable.read(exact(stop)) == stop
        assert read_number(variable.show(stop), variable.unit) == pytest.approx(stop, rel=5e-3)


@seeded
@given(st.text("0123456789.,eEkMGB/s% -+×", max_size=12), st.sampled_from(["tokens", "bytes/s", "percent"]))
def test_any_text_gives_a_value_in_range_or_a_one_line_cause(text, unit):
    variable = VARIABLES[{"tokens": "B", "bytes/s": "W_ici", "percent": "MFU"}[unit]]
    try:
        assert variable.low <= variable.read(text) <= variable.high
    except InputError as error:
        assert variable.name in str(error)
        assert "\n" not in str(error)


def test_a_sequence_length_in_k_is_binary_and_a_batch_is_not():
    assert (VARIABLES["T"].read("8k"), VARIABLES["B"].read("8k")) == (8192, 8000)


def test_long_times_change_unit():
    assert [notation.seconds(s).replace("\xa0", " ") for s in (90, 9000, 40 * 86_400)] == [
        "90 s",
        "2.5 h",
        "40 days",
    ]
