"""Lower bounds on the time and the memory of every layout that shares some choices."""
