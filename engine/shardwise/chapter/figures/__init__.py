"""State in, SVG out: one file a figure."""
