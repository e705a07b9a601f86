"""The peak memory of the fullest chip."""
