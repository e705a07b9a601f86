"""The search for a job's best layouts. docs/planner.md describes it; `plan.plan` is the way in."""
