"""What figures are put together from, where it knows some physics. The rest is in `drawing`."""
