"""The engine's side of the planner page: from its state to pieces of HTML, a slice of work at a time."""
