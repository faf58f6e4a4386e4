"""The implementations of the commands in `etlrelay_flow.hooks`."""
