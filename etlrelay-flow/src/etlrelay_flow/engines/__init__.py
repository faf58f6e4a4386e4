"""The engines that need no SQL. Each is in the module of its name."""
