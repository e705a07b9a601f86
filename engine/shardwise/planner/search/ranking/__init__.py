"""Which of the layouts that the search finds are listed, and which one goes first."""
