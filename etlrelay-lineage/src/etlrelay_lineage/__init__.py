"""Diagrams, column lineage, OpenLineage events and contract files for a checked plan."""
