"""What computes on Arrow for several plugins. Import each name from its module."""
