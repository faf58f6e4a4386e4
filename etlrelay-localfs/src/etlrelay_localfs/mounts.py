"""Detecting mount points, which cannot be renamed."""

import os
import re
from pathlib import Path

_MOUNTS = Path("/proc/self/mountinfo")


def is_mount_point(path: Path) -> bool:
    """Like `os.path.ismount`, but it also detects a bind mount from the same disk."""
    if not _MOUNTS.exists():
        return os.path.ismount(path)
    escaped = re.sub(rb"[ \t\n\\]", lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
    return any(line.split(b" ")[4] == escaped for line in _MOUNTS.read_bytes().split(b"\n")[:-1])
