"""What Megatron-LM refuses to run, and what stands in for it."""
