"""Operators and a description of their execution in, time and memory out. It knows no framework."""
