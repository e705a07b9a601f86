"""Where a group of chips sits, and what a collective costs there."""
