"""Telling the retry of an interrupted run from a new load."""
