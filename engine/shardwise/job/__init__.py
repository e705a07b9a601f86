"""What is asked: a job's keys, read once, and its step as a list of passes."""
