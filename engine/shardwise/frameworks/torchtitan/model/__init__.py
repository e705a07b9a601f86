"""Which models torchtitan builds, and from which parts."""
