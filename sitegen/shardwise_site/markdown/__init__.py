"""From an author's folder of Markdown to the HTML of its pages."""
