"""A dataset with `tables`, which stands for many: choosing them, and the options of each."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote

from etlrelay_arrow.tables import ListedTable
from etlrelay_flow.loading.project import Declaration, Project

PARAMETER = "table"
REFERENCE = "${table}"
KEYS = ("tables", "per_table", "exclude_columns")
"""The keys that any dataset may have, unless its plugin has an option of that name."""


@dataclass(frozen=True)
class Table:
    """One table of the dataset `source`."""

    source: str
    name: str
    label: str
    """Its name, after the id of its dataset if another dataset has a table of that name too."""
    options: Mapping[str, Any] = field(default_factory=dict)
    snapshot: Any = None
    logged: bool = False
    """Whether it is read by following a log."""


def is_pattern(text: str) -> bool:
    """Whether an entry of `tables` can be anything but one table's name."""
    return text.startswith("!") or bool(re.search(r"[*?\[]", text))


def chosen(listed: Iterable[ListedTable], patterns: Sequence[str]) -> list[ListedTable]:
    """The last entry that fits a table decides. A list that only leaves out starts from all."""

    def is_wanted(table: ListedTable) -> bool:
        for pattern in reversed(patterns):
            if pattern == table.name:
                return True
            glob = pattern.removeprefix("!")
            fits = glob == table.name or fnmatchcase(table.name, glob)
            if fits and (glob != pattern or not table.by_name_only):
                return glob == pattern
        return all(pattern.startswith("!") for pattern in patterns) and not table.by_name_only

    return list(filter(is_wanted, listed))


def reads_many(flows: object, project: Project) -> bool:
    """Whether any of a file's flows, as they are written, starts at `tables` or at a log."""
    lists, datasets = list(flows.values()) if isinstance(flows, Mapping) else [], project.datasets
    names, unused = set[str](), dict(project.steps)
    while lists:
        steps = lists.pop()
        for step in steps if isinstance(steps, list) else ():
            if isinstance(step, Mapping):
                names.add(str(step.get("read")))
                lists += [used.value] if (used := unused.pop(str(step.get("use")), None)) else []
    values = (datasets[name].value for name in names & datasets.keys())
    return any(isinstance(one, Mapping) and ("tables" in one or one.get("cdc")) for one in values)


def entry_for(dataset: object, table: str) -> Mapping[str, Any]:
    """What a dataset, as it is written, has under `per_table` for `table`."""
    entries = dataset.get("per_table") if isinstance(dataset, Mapping) else None
    own = entries.get(table) if isinstance(entries, Mapping) else None
    return own if isinstance(own, Mapping) else {}


def with_own_options(declared: Declaration, table: str) -> Declaration:
    """A dataset's declaration, with its entry of `per_table` applied."""
    if not (own := entry_for(declared.value, table)):
        return declared
    own = {key: value for key, value in own.items() if key not in ("tables", "per_table")}
    places = dict.fromkeys(own, declared.home("per_table").at("per_table", table))
    if isinstance(more := own.get("exclude_columns"), str | list):
        # These add up, or naming one more column would bring back those excluded everywhere.
        lists = (declared.value.get("exclude_columns", []), more)
        own["exclude_columns"] = [
            n for one in lists for n in (one if isinstance(one, list) else [one])
        ]
    return replace(
        declared, value={**declared.value, **own}, overridden={**declared.overridden, **places}
    )


def narrowed(
    config: Mapping[str, Any], options: Mapping[str, Any], own: Collection[str]
) -> dict[str, Any]:
    """A source's `config` with the `options` that choose a table, unless it has its `own`."""
    merged = dict(config)
    for key, value in options.items():
        if isinstance(value, Mapping):
            merged[key] = (
                {**value, **config.get(key, {})} if key in own else {**config.get(key, {}), **value}
            )
        elif key not in own:
            merged[key] = value
    return merged


def as_file_name(table: str) -> str:
    """`table` as one part of a path: it cannot add folders, go up, or be taken for a glob."""
    unsafe = r"[/\\*?\[\x00-\x1f]|^\."
    return re.sub(unsafe, lambda found: quote(found[0], safe="").replace(".", "%2E"), table)
