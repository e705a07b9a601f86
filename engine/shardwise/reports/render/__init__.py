"""The renderers. Each has `render(*sections)`, and knows no answer."""
