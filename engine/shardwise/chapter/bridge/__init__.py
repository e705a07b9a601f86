"""From the chapter's bound to the planner's estimate. It needs the planner, so a page loads it late."""
