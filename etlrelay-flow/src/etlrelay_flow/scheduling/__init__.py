"""The jobs of a project, and running each when it is due."""
