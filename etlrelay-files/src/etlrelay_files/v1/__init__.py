"""The file source and sink of `Pipeline`."""
