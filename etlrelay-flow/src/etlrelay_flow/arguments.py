"""What a FILE argument stands for. Every command imports this, so it needs nothing heavy."""

import re
from pathlib import Path


def names_a_class(name: str) -> bool:
    """Whether a FILE argument is `module:FlowClass`."""
    return bool(re.fullmatch(r"[^:]+:\w+", name)) and not Path(name).exists()
