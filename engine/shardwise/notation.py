"""Numbers written for people: three significant figures, with the unit a reader expects."""

from math import floor, log10

MISSING = "n/a"
_COUNT_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"))
_SI_PREFIXES = (
    (1e24, "Y"),
    (1e21, "Z"),
    (1e18, "E"),
    (1e15, "P"),
    (1e12, "T"),
    (1e9, "G"),
    (1e6, "M"),
    (1e3, "k"),
)
_SMALL_TIMES = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


def _three_figures(value: float) -> float:
    return float(f"{value:.2e}")


def scientific(value: float) -> str:
    """4.59×10¹⁴"""
    mantissa, exponent = f"{value:.2e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}×10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def number(value: float) -> str:
    """Whole from 100 up (2,550), else three significant figures (11.2)."""
    size = abs(value)
    if size == 0:
        return "0"
    if size >= 1e15 or size < 1e-4:
        return scientific(value)
    if size >= 99.95:
        return f"{value:,.0f}"
    return f"{value:.{2 - floor(log10(size))}f}".rstrip("0").rstrip(".")


def count(value: float) -> str:
    """Tokens, parameters or chips: 79,200, then 3.48M, 70.6B, 15T."""
    if abs(value) < 999_999.5:
        return number(value)
    rounded = _three_figures(value)
    if abs(rounded) >= 1e16:
        return scientific(value)
    scale, suffix = next(pair for pair in _COUNT_SUFFIXES if abs(rounded) >= pair[0])
    return number(rounded / scale) + suffix


def with_prefix(value: float, unit: str) -> str:
    """180 GB/s, 459 TFLOP/s. Prefixes are decimal."""
    rounded = _three_figures(value)
    if abs(rounded) >= 1e27:
        return f"{scientific(value)}\N{NO-BREAK SPACE}{unit}"
    scale, prefix = next((pair for pair in _SI_PREFIXES if abs(rounded) >= pair[0]), (1.0, ""))
    return f"{number(rounded / scale)}\N{NO-BREAK SPACE}{prefix}{unit}"


def size(value: float) -> str:
    """Bytes."""
    return with_prefix(value, "B")


def seconds(value: float) -> str:
    """A time, in any unit from nanoseconds to days."""
    if abs(value) >= 2 * 86_400:
        return f"{count(value / 86_400)}\N{NO-BREAK SPACE}days"
    if abs(value) >= 7_200:
        return f"{number(value / 3_600)}\N{NO-BREAK SPACE}h"
    rounded = _three_figures(value)
    scale, unit = next((pair for pair in _SMALL_TIMES if abs(rounded) >= pair[0]), _SMALL_TIMES[0])
    return f"{number(rounded / scale)}\N{NO-BREAK SPACE}{unit}"


def percent(fraction: float) -> str:
    """0.273 is 27.3%."""
    if abs(fraction) > 1e300:  # a hundred times this may be no float
        return f"{scientific(fraction)} × 100%"
    return f"{number(100 * fraction)}%"


def flops(value: float) -> str:
    """A count of operations: 2,048 FLOPs, 6.3×10²⁴ FLOPs."""
    return f"{count(value) if abs(value) < 999_999.5 else scientific(value)}\N{NO-BREAK SPACE}FLOPs"


def dollars(value: float) -> str:
    """$30,720, -$2.50, $0.0000003. Only zero is $0.00."""
    amount = abs(value)
    if amount >= 99.995 or 0 < amount < 1e-9:
        digits = count(amount)
    elif 0 < amount < 0.1:
        digits = f"{amount:.{2 - floor(log10(amount))}f}".rstrip("0").ljust(4, "0")
    else:
        digits = f"{amount:.2f}"
    return f"-${digits}" if value < 0 else f"${digits}"


def times(ratio: float) -> str:
    """7.5×"""
    return f"{count(ratio)}×"
