"""The operations that the command line, the Python classes and the scheduler share."""
