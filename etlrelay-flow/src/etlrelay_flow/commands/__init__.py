"""The work behind the commands in `etlrelay_flow.hooks`."""
