"""Moving rows through a checked plan."""
