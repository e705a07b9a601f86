from dataclasses import dataclass

from bars import stacked_bars


@dataclass
class Year:
    interest: float
    repaid: float


def payment(amount: float, rate: float, years: int) -> float:
    """The fixed monthly payment that leaves nothing owing at the end."""
    if rate == 0:
        return amount / (12 * years)
    return amount * rate / 12 / (1 - (1 + rate / 12) ** (-12 * years))


def schedule(amount: float, rate: float, years: int) -> list[Year]:
    monthly, plan = payment(amount, rate, years), []
    for _ in range(years):
        before = amount
        for _ in range(12):
            amount += amount * rate / 12 - monthly
        plan.append(Year(interest=12 * monthly - (before - amount), repaid=before - amount))
    return plan


def interest(plan: list[Year]) -> float:
    """All that is paid beyond the amount itself."""
    return round(sum(year.interest for year in plan), 2)


def costly_years(plan: list[Year]) -> int:
    """The years in which more goes to interest than to the debt."""
    return sum(year.interest > year.repaid for year in plan)


def picture(plan: list[Year], purpose: str) -> str:
    """Where each year's payments go."""
    return stacked_bars([(year.interest, year.repaid) for year in plan], f"The loan for the {purpose}")
