"""Where the templates and the chapter are: inside the package in a wheel, at the top of a clone."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE if (_PACKAGE / "site_templates").is_dir() else _PACKAGE.parents[1]

TEMPLATES = _ROOT / "site_templates"
CHAPTER = _ROOT / "content"
