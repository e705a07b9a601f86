"""Reads users' scripts, configs and logs as data. Nothing in them is ever run. See docs/import.md."""
