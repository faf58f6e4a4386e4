"""A Flow class, as the document that its YAML would be."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from etlrelay.diagnostics import KeyPath
from etlrelay.plugins import Component
from etlrelay_flow.typed.contract import DataContract
from etlrelay_flow.typed.ports import Extract, Load, Member, Merge, Rows, Step, contract_in
from etlrelay_flow.typed.source import Spot, kebab
from etlrelay_flow.typed.transformation import Transformation


@dataclass
class Graph:
    """The sections `flows` and `contracts`, and what else the class says."""

    flows: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    contracts: dict[str, type[DataContract]] = field(default_factory=dict)
    assets: dict[str, str | None] = field(default_factory=dict)
    """The name of each asset's contract."""
    spots: dict[KeyPath, Spot] = field(default_factory=dict)


class Compiler:
    """Adds members to a graph, each after those that feed it. Its id is its attribute's name."""

    def __init__(
        self, title: str, names: Mapping[Member, str], members: Mapping[str, Member], spot: Spot
    ) -> None:
        self.graph = Graph(spots={(): spot})
        self._title, self._names, self._members = title, dict(names), dict(members)
        self._added: set[str] = set()
        self._ends: dict[str, str] = {}
        """For the last output of each flow so far, the flow that a step taking it would extend."""

    def add(self, name: str, contracts: Mapping[str, type[DataContract] | None]) -> None:
        """Add the member `name`. `contracts` has those that annotations give."""
        if name in self._added:
            return
        self._added.add(name)
        member = self._members[name]
        feeds = {port: self._reference(rows, contracts) for port, rows in member._inputs.items()}
        main: Any = feeds.pop(next(iter(feeds), ""), None)
        step: dict[str, Any] = {"id": name}
        if isinstance(member, Extract | Load):
            step["read" if main is None else "write"] = member.asset
            step |= {} if member.max_rejected is None else {"max_rejected": member.max_rejected}
            self._bind(name, member.asset, contracts.get(name))
        elif isinstance(member, Merge):
            step["from"], main = [main, *feeds.values()], None
        elif isinstance(member, Step):
            step |= self._written(member._step, name, contracts)
        else:
            assert isinstance(member, Transformation)
            arguments = {"arguments": member._arguments} if member._arguments else {}
            step["python"] = {"call": type(member), "inputs": feeds, **arguments}
        flow = self._ends.pop(main or "", None)
        if flow is None:
            flow = f"{name}-flow"
            self.graph.flows[flow] = [] if main is None else [{"from": main}]
        self.graph.flows[flow].append(step)
        first = next(iter(member.outputs())) if isinstance(member, Transformation) else None
        self._ends[f"{name}.{first}" if first else name] = flow
        if Path(member._spot.file) == Path(self.graph.spots[()].file):
            self.graph.spots["flows", flow, len(self.graph.flows[flow]) - 1] = member._spot
            self.graph.spots.setdefault(("flows", flow), member._spot)
            if isinstance(member, Extract | Load):
                self.graph.spots.setdefault(("datasets", member.asset), member._spot)

    def _written(self, value: Any, name: str, contracts: Mapping[str, Any]) -> Any:
        """An option as YAML would have it, in which rows and contracts go by their names."""
        if isinstance(value, Rows):
            return self._reference(value, contracts)
        if isinstance(value, type) and issubclass(value, DataContract):
            return self._known(value, f"{self._title}.{name}")
        if isinstance(value, Mapping):
            return {
                key: item if key == "arguments" else self._written(item, name, contracts)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self._written(item, name, contracts) for item in value]
        return value

    def _known(self, contract: type[DataContract], where: str) -> str:
        if self.graph.contracts.setdefault(contract.__name__, contract) is not contract:
            raise TypeError(f"{where}: two contracts are called {contract.__name__}; rename one")
        return contract.__name__

    def _reference(self, rows: Rows[Any], contracts: Mapping[str, Any]) -> str:
        member = rows.member
        assert member is not None
        if member not in self._names:  # It was made in place, or outside the class.
            stem = getattr(member, "asset", None) or kebab(type(member).__name__)
            stem = next(iter(member._step)) if isinstance(member, Step) else stem
            numbered = (f"{stem}-{n}" if n > 1 else stem for n in range(1, len(self._members) + 2))
            self._names[member] = next(free for free in numbered if free not in self._members)
            self._members[self._names[member]] = member
        name = self._names[member]
        if name not in self._members:
            raise TypeError(f"{self._title}.{name} is no step any more, but another takes its rows")
        self.add(name, contracts)
        return f"{name}.{rows.name}" if rows.name else name

    def _bind(self, name: str, asset: str, contract: type[DataContract] | None) -> None:
        where = f"{self._title}.{name}"
        annotated = getattr(self._members[name], "__orig_class__", None)
        contract = contract or contract_in(annotated, where)
        wanted = self._known(contract, where) if contract else None
        if self.graph.assets.setdefault(asset, wanted) != wanted:
            raise TypeError(f'{where}: the asset "{asset}" has another contract already')


def names_of_members(flow: type, methods: Collection[str]) -> dict[Member, str]:
    """The name of each member of `flow` and its bases; TypeError for one that would be ignored."""
    names: dict[Member, str] = {}
    attributes = [pair for base in reversed(flow.__mro__) for pair in vars(base).items()]
    for key, value in attributes:
        where = f"{flow.__name__}.{key}"
        if isinstance(value, Member) and key in methods:
            raise TypeError(f'{where}: Flow has a method "{key}"; choose another name')
        if isinstance(value, Member) and names.setdefault(value, key) != key:
            raise TypeError(f"{where} is {names[value]} too, and a step cannot have two names")
    used = set(map(type, _upstream(names)))
    for key, value in (pair for pair in attributes if not pair[0].startswith("__")):
        is_ours = key in methods or key in ("_members", "_annotations")
        if not is_ours and (advice := _why_ignored(value, used)):
            raise TypeError(f"{flow.__name__}.{key}: {advice}")
    return names


def _upstream(members: Collection[Member]) -> Iterator[Member]:
    seen, pending = set[Member](), list(members)
    while pending:
        if (member := pending.pop()) not in seen:
            seen.add(member)
            pending += [rows.member for rows in member._inputs.values() if rows.member]
            yield member


def _why_ignored(value: object, used: Collection[type]) -> str | None:
    if isinstance(value, list | tuple | set | frozenset | dict):
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, Member) or _why_ignored(item, used):
                return "give each Extract, step and Load an attribute of its own"
    if isinstance(value, type) and issubclass(value, Transformation) and value not in used:
        return f"this would be ignored; make a step of it, with {value.__name__}.step(...)"
    is_ours = type(value).__module__.startswith("etlrelay") and hasattr(value, "process")
    if isinstance(value, Component) or is_ours:
        return 'this would be ignored; give it an input, as in Step("where", "n > 0", input=raw)'
    return None
