"""The SQL source and sink of `Pipeline`."""
