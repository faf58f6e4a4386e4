"""Doing what a page of the manual shows."""

import doctest
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.commands import ROOT

FENCE = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def follow(page, monkeypatch):
    """Write its files, run its programs, and compare what its commands print."""
    shutil.copytree(ROOT / "docs" / "examples", "docs/examples")
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    for kind, file, text in FENCE.findall(page.read_text()):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(text)
        elif kind == "python":
            done = subprocess.run([sys.executable, "-c", text], **merged)
            assert done.returncode == 0, done.stdout
        elif kind == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, _, shown = step.partition("\n")
                if command.startswith("export "):
                    for pair in command.split()[1:]:
                        monkeypatch.setenv(*pair.split("=", 1))
                said = subprocess.run(command, shell=True, **merged).stdout
                assert doctest.OutputChecker().check_output(shown, said, doctest.ELLIPSIS), said
