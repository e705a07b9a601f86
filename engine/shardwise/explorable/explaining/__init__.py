"""Runs a value's own code on symbols, to show its formula in a tooltip or an equation."""
