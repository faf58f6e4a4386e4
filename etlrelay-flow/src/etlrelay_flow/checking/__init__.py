"""Finding a plan's mistakes, and preparing its steps, with no row and no connection."""
