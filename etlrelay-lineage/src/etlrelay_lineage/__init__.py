"""What a checked plan says, for people and for other tools."""
