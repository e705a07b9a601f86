"""Where the templates and the chapter are, in a wheel or a clone, and the fixed names in a site."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE if (_PACKAGE / "site_templates").is_dir() else _PACKAGE.parents[1]

TEMPLATES = _ROOT / "site_templates"
CHAPTER = _ROOT / "content"

# Names in a built site that readers' links depend on.
OFFLINE_FILE = "shardwise-offline.html"
NOTICES_FILE = "NOTICES.txt"
SERVICE_WORKER_FILE = "service-worker.js"
RECOVERY_FILE = "recovery/recover.js"
DEPLOYMENT_FILE = "recovery/deployment.js"
