"""Host-side tools: the site generator and the `shardwise` command."""

import time

# A file that was changed after this may differ from the code that is running.
LOADED_AT = time.time()
