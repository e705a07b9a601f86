WIDTH, HEIGHT = 480, 150


def stacked_bars(pairs: list[tuple[float, float]], title: str) -> str:
    step, bars = WIDTH / len(pairs), []
    for at, (lower, upper) in enumerate(pairs):
        split = HEIGHT * upper / (lower + upper)
        across = f'x="{at * step:.1f}" width="{0.85 * step:.1f}"'
        bars.append(f'<rect {across} height="{split:.1f}" fill="var(--compute-fill)"/>')
        bars.append(
            f'<rect {across} y="{split:.1f}" height="{HEIGHT - split:.1f}" fill="var(--network-fill)"/>'
        )
    return f"""<svg viewBox="0 -24 {WIDTH} {HEIGHT + 44}" width="560" font-size="13">
      <title>{title}: interest and repayment in each year</title>
      <text y="-9">{title}</text>
      <text x="{WIDTH}" y="-9" text-anchor="end">
        <tspan fill="var(--compute)">repaid</tspan> and <tspan fill="var(--network)">interest</tspan></text>
      {"".join(bars)}
      <text y="{HEIGHT + 16}">year 1</text>
      <text x="{WIDTH}" y="{HEIGHT + 16}" text-anchor="end">year {len(pairs)}</text></svg>"""
