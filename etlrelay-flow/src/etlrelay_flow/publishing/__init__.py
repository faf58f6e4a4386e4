"""Committing a run's outputs, and recovering from an interrupted run."""
