"""A subject made of an author's own Python module, or of nothing. Only such pages ship this package."""
