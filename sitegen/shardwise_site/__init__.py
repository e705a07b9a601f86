"""Host-side tools: the site generator and the `shardwise` command."""
