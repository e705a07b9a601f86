"""Rooflines and run estimates for parallel Transformer training."""
