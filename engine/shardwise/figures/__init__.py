"""State in, SVG out: one file a figure, over a small set of scales and marks."""
