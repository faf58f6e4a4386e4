"""Python source as a document, so that classes are loaded, and errors located, as in YAML."""

import inspect
import linecache
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

import yaml

from etlrelay.diagnostics import KeyPath
from etlrelay_flow.findings import CodeDocument


@dataclass(frozen=True)
class Spot:
    """The lines of a statement in a user's file."""

    file: str
    first: int
    last: int

    @classmethod
    def of_caller(cls) -> "Spot":
        """The statement that called into this package."""
        frame = _calling_frame()
        span = inspect.getframeinfo(frame, 0).positions
        last = (span and span.end_lineno) or frame.f_lineno
        return cls(frame.f_code.co_filename, frame.f_lineno, last)


@dataclass(frozen=True)
class PythonDocument(CodeDocument):
    """What some Python declares, in the form that YAML would give it."""

    spots: Mapping[KeyPath, Spot] = field(default_factory=dict)
    """Where some paths were declared. The empty path is always there."""
    base: Path = Path()

    @staticmethod
    def parts(data: Mapping[str, Any], spot: Spot) -> tuple[str, Mapping[str, Any], yaml.Node, str]:
        """The fields that every document has."""
        inside = Path(spot.file).is_relative_to(Path.cwd())
        shown = os.path.relpath(spot.file) if inside else spot.file
        return shown, data, yaml.MappingNode("", []), "".join(linecache.getlines(spot.file))

    @property
    def folder(self) -> Path:
        """The profile's `base_path`."""
        return self.base

    def locate(self, path: KeyPath, *, in_key: bool = False) -> tuple[int, int]:
        """The statement that declares `path`, or within it the line that quotes its keys."""
        known = next(path[:n] for n in range(len(path), -1, -1) if path[:n] in self.spots)
        spot, lines = self.spots[known], self.text.split("\n")
        line = spot.first
        for key in path[len(known) :]:
            quotes = re.compile(f"""["']{re.escape(str(key))}["']""")
            within = range(line, min(spot.last, len(lines)) + 1)
            line = next((n for n in within if quotes.search(lines[n - 1])), line)
        text = "".join(lines[line - 1 : line])
        return line, len(text) - len(text.lstrip()) + 1


def kebab(name: str) -> str:
    """`RawCustomer` as `raw-customer`."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return "-".join(re.findall(r"[^\W_]+", words)).lower()


def annotations_of(cls: type) -> dict[str, Any]:
    """The class's own annotations, evaluated where it is being defined; TypeError otherwise."""
    try:
        return inspect.get_annotations(cls, locals=_calling_frame().f_locals, eval_str=True)
    except NameError as error:
        raise TypeError(f"{cls.__name__}: {error}; define or import it before this class") from None


def _calling_frame() -> FrameType:
    frame = inspect.currentframe()
    assert frame is not None
    inner = ("etlrelay_flow", "typing", "dataclasses")
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in inner:
        frame = frame.f_back
    return frame
