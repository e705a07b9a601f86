"""Scales, marks, labels and the canvas. Nothing here knows what is being drawn."""
