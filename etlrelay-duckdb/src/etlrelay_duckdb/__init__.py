"""The steps that take SQL or need the whole input. Each is in the module of its YAML name."""
