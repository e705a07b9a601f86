"""A whole run: its FLOPs, memory and step time, and the search for its best layout."""
