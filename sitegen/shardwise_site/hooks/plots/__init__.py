"""From the block that an author writes to the description of a plot that the engine draws."""
