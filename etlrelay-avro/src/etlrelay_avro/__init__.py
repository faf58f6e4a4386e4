"""Apache Avro, in files and in messages."""
