"""The pictures of an answer, for the planner page and for notebooks."""
