"""The `tests` of a pipeline file: its flows, run on rows that the file gives."""
