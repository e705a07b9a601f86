"""Tables and pictures for a document that lacks the site's style sheets, such as a notebook."""

from shardwise.reports.render.tags import Html, tag

# The site's colours for dark and light paper are too far apart to share, so these lie between them.
_HUES = {
    "compute": "#3b7dcc", "network": "#d9731f", "batch": "#2f9a5c", "ffn": "#9265d1", "experts": "#cc5297",
    "layers": "#a88d22", "context": "#2199a8", "residual": "#72829f", "muted": "#80858d",
}  # fmt: skip
_RULES = {
    "": "font:13px/1.45 system-ui,sans-serif;font-variant-numeric:tabular-nums;max-width:1000px",
    "p": "margin:4px 0",
    ".headline": "font-size:16px;font-weight:600",
    ":is(.aside,small,figcaption,.warnings)": "opacity:.75",
    # The site's other pages are not beside it.
    ".pointer": "display:none",
    "a": "color:inherit;pointer-events:none;text-decoration:none",
    "table": "border-collapse:collapse;font:inherit;margin:8px 0",
    "table :is(th,td)": "border-bottom:1px solid #8884;padding:5px 9px;text-align:right;vertical-align:top",
    "table :is(.words,[scope=row])": "text-align:left",
    "small": "display:block;font-weight:400",
    ".badge": "border:1px solid #888;border-radius:9px;font-size:11px;font-weight:400;padding:0 6px",
    "figure": "display:inline-block;margin:8px 20px 8px 0;max-width:100%;vertical-align:top;width:480px",
    "figure:has([data-width='990'])": "width:990px",
    ".drawing:has(+.drawing)": "display:none",
    "svg": "fill:currentcolor;height:auto;width:100%",
    "svg :is(text,.solid,.tint,.wash)": "fill:var(--hue,currentcolor)",
    "svg :is(.line,.outline,.hollow)": "stroke:var(--hue,currentcolor)",
    "svg :is(.line,.hollow)": "fill:none",
    "svg :is(.tint,.wash)": "fill-opacity:.14",
    "svg .panel": "fill:#8882",
    "svg :is(.grid,.axis)": "stroke:#8885",
    "svg .faint": "fill-opacity:.55",
    "svg .pale": "fill-opacity:.3",
    "svg .paper": "--hue:#fffa",
    "svg .small": "font-size:11.5px",
    "svg .strong": "font-weight:600",
    "svg .thick": "stroke-width:2px",
    "svg .middle": "text-anchor:middle",
    "svg .end": "text-anchor:end",
    **{f"svg .{name}": f"--hue:{colour}" for name, colour in _HUES.items()},
}
_STYLE = "".join(f".shardwise {selector}{{{rule}}}" for selector, rule in _RULES.items())


def standalone(*parts: Html | None) -> Html:
    """It takes the colour of the text round it, so it reads on light and on dark paper."""
    return tag("div.shardwise", tag("style", Html(_STYLE)), *parts)
