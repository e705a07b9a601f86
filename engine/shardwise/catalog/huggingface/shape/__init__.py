"""A config's sizes and structure: the usual keys, and each family's defaults and exceptions."""
