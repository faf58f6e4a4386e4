"""SQLAlchemy engines, which the 1.0 API puts in core. SQLAlchemy is imported on first use."""
