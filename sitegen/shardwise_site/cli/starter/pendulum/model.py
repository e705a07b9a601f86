from math import cos, pi, radians, sin, sqrt

g = 9.81

def period(L, theta):
    """The time of one swing there and back, at any angle."""
    k = sin(radians(theta) / 2)
    return sum(2 * pi * sqrt(L / g / (1 - (k * sin(i * pi / 50)) ** 2)) for i in range(50)) / 50

def picture(L, theta):
    """The bob, as it is let go."""
    x, y = 100 * L * sin(radians(theta)), 100 * L * cos(radians(theta))
    return f"""<svg viewBox="-220 -10 440 225" width="520" stroke="currentColor">
      <path d="M{-x} {y} A{100 * L} {100 * L} 0 0 0 {x} {y}" fill="none" stroke-dasharray="1 4"/>
      <path d="M-30 0 H30 M0 0 L{x} {y}" fill="none"/> <circle cx="{x}" cy="{y}" r="9"/></svg>"""
