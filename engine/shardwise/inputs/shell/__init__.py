"""Follows a Bash script's variables to the commands that it would run."""
