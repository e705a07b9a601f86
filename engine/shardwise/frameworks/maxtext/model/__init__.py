"""Which models MaxText builds, and from which parts."""
