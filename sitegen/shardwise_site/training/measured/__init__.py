"""Published training runs, and how the estimator does on them."""
