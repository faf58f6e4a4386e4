"""DuckDB files. DuckDB has no driver for SQLAlchemy, so there is a small one here."""
