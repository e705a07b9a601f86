"""Models and hardware as data, each figure with its source."""
