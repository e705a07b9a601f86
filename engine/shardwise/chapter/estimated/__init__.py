"""What the chapter asks of the planner's estimator. A page fetches this code only when a reader nears it."""
