"""A plan with the columns of its edges, which is what is shown and exported."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from etlrelay.plugins import Context, Shape
from etlrelay_flow.plan import Dataset, Edge, Plan


@dataclass(frozen=True)
class CheckedPlan:
    """A plan with the columns of its edges. As text, it is what `etlrelay plan` prints."""

    plan: Plan
    shapes: Mapping[Edge, Shape]
    """The shapes of the edges whose columns are known."""
    context: Context = field(repr=False)
    last_run: Mapping[str, Any] | None = None
    """The record of the latest run that ended, as `etlrelay runs --json` gives it."""
    places: Mapping[str, str] = field(default_factory=dict)
    """Under a back end: where each step runs, by step id."""

    def __str__(self) -> str:
        return self.render("text")

    def render(self, style: str) -> str:
        """The plan in a format of `plan --format`; PluginError if that is not installed."""
        text: str = self.context.plugins.provided("plan format", style)(self)
        return text

    def write_html(self, path: str | os.PathLike[str], *, self_contained: bool = True) -> Path:
        """Write the plan as one HTML page. It needs no other file, whatever `self_contained` is."""
        return self.write(path, "html")

    def write_mermaid(self, path: str | os.PathLike[str]) -> Path:
        """Write the graph as a Mermaid flowchart."""
        return self.write(path, "mermaid")

    def write(self, path: str | os.PathLike[str], style: str) -> Path:
        """Write the plan in the format `style`, creating any missing folders."""
        text, file = self.render(style), Path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + "\n", encoding="utf-8")
        return file

    def write_contracts(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write its ODCS, DTCS and DPCS files, and give their paths."""
        standards = self.context.plugins.provided("contract format", "odcs")
        return list(standards.write_contracts(self, Path(folder)))


def guarantee(dataset: Dataset) -> str:
    """What a crash can leave of an output, in words."""
    if dataset.sink is None:
        return "not bound to a system"
    optional = ". Not critical: it goes last, and a failure is a warning"
    return dataset.sink.traits.guarantee + ("" if dataset.critical else optional)
