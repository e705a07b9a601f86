"""The hooks that Markdown can use: one rule a file, all of one signature, listed in registry.py."""
