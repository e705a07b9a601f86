"""The subject of training: its variables, its rooflines and its figures."""
