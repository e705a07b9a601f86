import numpy as np

_TABLE = np.genfromtxt("readings.csv", delimiter=",", names=True, encoding="utf-8-sig")
_MINUTES = _TABLE["minute"]


def readings(cup: str) -> int:
    """The rows of the table."""
    return np.isfinite(_TABLE[cup]).sum()


def _fit(cup: str, room: float) -> tuple[float, float]:
    slope, intercept = np.polyfit(_MINUTES, np.log(_TABLE[cup] - room), 1)
    return -slope, np.exp(intercept)


def rate(cup: str, room: float) -> float:
    """A straight line is fitted to the logarithm of the tea's lead over the room."""
    return _fit(cup, room)[0]


def minutes_until(ideal: float, cup: str, room: float) -> float:
    """The time at which the fitted curve reaches that temperature."""
    k, lead = _fit(cup, room)
    return np.log(lead / (ideal - room)) / k


def picture(cup: str, room: float, ideal: float) -> str:
    """The readings and the fitted curve."""
    k, lead = _fit(cup, room)

    def place(minute, degrees):
        return np.round([45 + 10 * minute, 210 - 2.5 * (degrees - 20)], 1).T

    times = np.linspace(0, 40, 41)
    curve = " ".join(f"{x},{y}" for x, y in place(times, room + lead * np.exp(-k * times)))
    dots = "".join(f'<circle cx="{x}" cy="{y}" r="3"/>' for x, y in place(_MINUTES, _TABLE[cup]))
    ticks = "".join(f'<text x="{45 + 10 * t}" y="228">{t} min</text>' for t in range(0, 41, 10))
    level = place(0, ideal)[1]
    return f"""<svg viewBox="0 10 480 225" width="560" font-size="13" text-anchor="middle">
      <path d="M45 20 V210 H445" fill="none" stroke="var(--rule-strong)"/>
      <path d="M45 {level} H445" stroke="var(--muted)" stroke-dasharray="3 4"/>
      <text x="20" y="{level + 4}">{ideal:g} °C</text>
      <polyline points="{curve}" fill="none" stroke="var(--network)" stroke-width="2"/>{dots}{ticks}</svg>"""
