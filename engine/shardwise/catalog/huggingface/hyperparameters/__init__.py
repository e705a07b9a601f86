"""What a config's model computes beyond its sizes: the usual keys, and each family's exceptions."""
