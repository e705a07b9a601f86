"""The hooks of the chapter, the planner and the accuracy page."""
