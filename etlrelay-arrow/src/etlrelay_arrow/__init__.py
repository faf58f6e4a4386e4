"""Arrow computations that several plugins share. Import each name from its module."""
