"""The error for an invalid configuration."""


class ConfigurationError(Exception):
    """`args[0]` lists every mistake found, each starting with its path."""

    def __str__(self) -> str:
        if len(self.args) == 1 and isinstance(self.args[0], list):
            return "\n".join(map(str, self.args[0]))
        return super().__str__()
