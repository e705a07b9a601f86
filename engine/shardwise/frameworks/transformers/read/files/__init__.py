"""From the stack's files to one table of the run's settings."""
