"""The steps that need no SQL engine. Each is in the module of its YAML name."""
