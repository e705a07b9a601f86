"""The files that the reader drops or pastes: how they are read, and what the page says of them."""
