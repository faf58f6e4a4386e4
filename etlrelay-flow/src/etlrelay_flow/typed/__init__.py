"""Contracts, transformations and flows as Python classes."""
