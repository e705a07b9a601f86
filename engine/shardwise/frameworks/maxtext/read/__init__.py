"""A job, read from the settings and logs of MaxText."""
