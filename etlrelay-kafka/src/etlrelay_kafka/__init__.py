"""Topics of JSON messages, through confluent-kafka."""
