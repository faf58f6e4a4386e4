"""The source `file` in flows: which files there are, and their columns as one table."""
