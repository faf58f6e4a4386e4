"""The format `mermaid` of a plan."""

import re

from etlrelay_flow.plans import CheckedPlan
from etlrelay_lineage.picture import picture


def as_mermaid(checked: CheckedPlan) -> str:
    """A flowchart. The arrow to a sink that is not critical is dotted."""
    boxes, arrows = picture(checked.plan)
    lines = ["flowchart LR"]
    for box in boxes:
        label = "<br/>".join(map(_text, filter(None, (box.title, box.note))))
        lines.append(f'{box.key}["{label}"]' if box.role == "step" else f'{box.key}[("{label}")]')
    for arrow in arrows:
        dataset = arrow.end.node.dataset
        line = "-.->" if dataset and not dataset.critical else "-->"
        plain = re.fullmatch(r"[A-Za-z0-9_ ]*", arrow.label)
        label = arrow.label if plain else f'"{_text(arrow.label)}"'
        lines.append(f"{arrow.start.key} {line}{f'|{label}|' if label else ''} {arrow.end.key}")
    return "\n    ".join(lines)


def _text(text: str) -> str:
    """Escape whatever Mermaid, Markdown or HTML could interpret, with Mermaid's entity codes."""
    return re.sub(r"[^\w ./@\[\]-]|\b_|_\b", lambda match: f"#{ord(match[0])};", text)
