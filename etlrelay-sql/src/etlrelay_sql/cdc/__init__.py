"""Change data capture from PostgreSQL, by logical decoding with `pgoutput`."""
