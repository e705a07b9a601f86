"""What the frameworks' readers share: launchers, logs, and what was found."""
