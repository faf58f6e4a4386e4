"""YAML version 1: its catalog and registries; loading, validating, building and running a file."""
