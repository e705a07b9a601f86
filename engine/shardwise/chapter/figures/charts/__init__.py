"""The figures that set numbers on an axis."""
