"""The Jinja2 templates of a report."""
