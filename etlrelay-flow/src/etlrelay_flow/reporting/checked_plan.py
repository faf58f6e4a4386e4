"""A plan with the columns of its edges, which is what is shown and exported."""

import html
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from etlrelay.diagnostics import plural
from etlrelay.plugins import Context, PluginError, Shape
from etlrelay_flow.plan import READ, WRITE, Dataset, Edge, Plan


@dataclass(frozen=True, repr=False)
class CheckedPlan:
    """A plan with the columns of its edges. As text, it is what `etlrelay plan` prints."""

    plan: Plan
    """The steps and the datasets."""
    shapes: Mapping[Edge, Shape]
    """The shapes of the edges whose columns are known."""
    context: Context = field(repr=False)
    """What its components were made with."""
    last_run: Mapping[str, Any] | None = None
    """The record of the latest run that ended, as `etlrelay runs --json` gives it."""
    places: Mapping[str, str] = field(default_factory=dict)
    """Under a back end: where each step runs, by step id."""

    def __str__(self) -> str:
        return self.render("text")

    def __repr__(self) -> str:
        plan = self.plan
        read, written = (
            plural(len(plan.datasets(k)), w) for k, w in ((READ, "input"), (WRITE, "output"))
        )
        return f"<CheckedPlan {plan.name}: {plural(len(plan.nodes), 'step')}, {read}, {written}>"

    def _repr_html_(self) -> str:
        """For a notebook. The page is in a frame, so that its styles stay its own."""
        try:
            page = html.escape(self.render("html"))
        except PluginError:
            return f"<pre>{html.escape(str(self))}</pre>"
        style = "width:100%;height:36em;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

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
