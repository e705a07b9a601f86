"""One file for each scheme, with its compute time, its traffic and its limits."""
