"""The command line's front door: the work behind the commands in `etlrelay_flow.hooks`."""
