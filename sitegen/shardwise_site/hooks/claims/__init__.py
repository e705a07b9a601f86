"""What a page’s sentences claim, and the sweep over states that checks it."""
