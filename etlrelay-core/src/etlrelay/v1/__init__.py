"""YAML version 1: loading, validating and building. Import each name from its module."""
