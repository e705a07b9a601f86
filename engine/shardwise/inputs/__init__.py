"""Text, numbers, tables, YAML, shell and Python, read as data. It knows no subject, and runs nothing."""
