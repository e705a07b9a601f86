"""What torchtitan refuses to run, and what stands in for it."""
