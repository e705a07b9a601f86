"""Pages on an author's own subject: `subject: model.py` and `subject: none`."""
