"""The figures that the estimator is behind."""
