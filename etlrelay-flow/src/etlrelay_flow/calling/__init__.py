"""Running the Python code that a step names."""
