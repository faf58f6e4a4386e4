"""Generating the reference pages, and guarding the public names. `nox -s docs` runs it."""
