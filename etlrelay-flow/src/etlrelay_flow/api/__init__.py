"""What the command line, the Python classes and the scheduler all call."""
