"""Variables, expressions, units, and the session that a page talks to."""
