"""How torchtitan runs a step: what it holds in memory, and what it sends."""
