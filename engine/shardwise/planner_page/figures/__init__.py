"""The figures of estimates, which load with the planner."""
