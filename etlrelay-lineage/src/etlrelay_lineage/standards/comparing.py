"""The command `contracts diff`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import typer

from etlrelay.contracts import Contract
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, plural
from etlrelay.documents import Document, read_document
from etlrelay_flow.plans import Findings, Place
from etlrelay_lineage.standards.changes import Change, field_changes
from etlrelay_lineage.standards.dpcs import PUBLICATION
from etlrelay_lineage.standards.dtcs import CONTRACTS
from etlrelay_lineage.standards.odcs_reading import read_contract
from etlrelay_lineage.standards.odcs_writing import INFERRED

_SIDES = ("inputs", "outputs")


def show_changes(old: Path, new: Path, *, as_json: bool) -> None:
    """Print every change; CommandError if any is breaking."""
    changes = sorted(_changes(_documents(old), _documents(new)), key=lambda row: not row[1])
    if as_json:
        keys = ("file", "breaking", "message")
        records = [dict(zip(keys, change, strict=True)) for change in changes]
        typer.echo(json.dumps(records, indent=2))
    else:
        lines = (f"{'breaking' if b else 'compatible':12}{f}: {what}" for f, b, what in changes)
        typer.echo("\n".join(lines) or "No changes.")
    if count := sum(breaking for _, breaking, _ in changes):
        message = plural(count, "breaking change")
        raise CommandError(ExitStatus.CONFIGURATION, Diagnostic(message, "contract-violation"))


def _documents(folder: Path) -> dict[str, Document]:
    kinds = ("odcs", "dtcs", "dpcs")
    files = sorted(file for kind in kinds for file in folder.rglob(f"*.{kind}.y*ml"))
    if not files:
        message = "this is no folder with .odcs.yaml files; make one with contracts export"
        raise CommandError(ExitStatus.USAGE, Diagnostic(message, file=str(folder)))
    return {f.relative_to(folder).as_posix(): read_document(str(f), modern=True) for f in files}


def _changes(
    old: Mapping[str, Document], new: Mapping[str, Document]
) -> Iterator[tuple[str, bool, str]]:
    used: dict[str, set[str]] = {side: set() for side in _SIDES}
    for document in (*old.values(), *new.values()):
        for side in _SIDES:
            used[side].update(_ports(document, side).values())
    if any(document.data.get("tags") == [INFERRED] for document in new.values()):
        used["outputs"] |= used["inputs"]
    for file in sorted({*old, *new}):
        if file not in old or file not in new:
            yield file, file in old, "it was removed" if file in old else "it was added"
            continue
        before, after = old[file], new[file]
        if ".odcs." in file:
            only_read = before.data.get("id") in used["inputs"] - used["outputs"]
            found = list(_data_changes(before, after, not only_read))
        else:
            found = list(_interface_changes(before, after))
        found += _version_changes(*(str(doc.data.get("version")) for doc in (before, after)))
        if not found and before.data != after.data:
            found = [(False, "details changed that are not part of its interface")]
        yield from ((file, *change) for change in found)


def _version_changes(old: str, new: str) -> Iterator[Change]:
    """A new major version is how an author says that behaviour has changed."""
    if old != new:
        yield old.partition(".")[0] != new.partition(".")[0], f"version {old} became {new}"


def _data_changes(old: Document, new: Document, published: bool) -> Iterator[Change]:
    before, after = _tables(old), _tables(new)
    if len(before) == len(after) == 1:
        after = dict(zip(before, after.values(), strict=True))
    for name, contract in before.items():
        within = f"{name}." if len(before) > 1 else ""
        if name not in after:
            yield True, f'table "{name}" was removed'
        elif contract is not None:
            fields = getattr(after[name], "fields", ())
            yield from field_changes(contract.fields, fields, published, within)


def _tables(document: Document) -> dict[str, Contract | None]:
    """Each table's contract, by name. None for a table whose columns are unknown."""
    findings, tables = Findings(), {}
    listed = document.data.get("schema")
    for table in listed if isinstance(listed, list) else [None]:
        name = str(table.get("name")) if isinstance(table, Mapping) else None
        unknown = isinstance(table, Mapping) and not table.get("properties")
        tables[str(name)] = None if unknown else read_contract(Place(document), name, findings)
    if findings.errors():
        raise findings.failure()
    return tables


def _interface_changes(old: Document, new: Document) -> Iterator[Change]:
    for side in _SIDES:
        before, after, what = _ports(old, side), _ports(new, side), side[:-1]
        for name in dict.fromkeys([*before, *after]):
            if name not in after:
                yield side == "outputs" or ".dtcs." in old.file, f'{what} "{name}" was removed'
            elif name not in before:
                yield side == "inputs", f'{what} "{name}" was added'
            elif before[name] != after[name]:
                yield True, f'{what} "{name}" has the contract {after[name]}, not {before[name]}'
    metadata = (_mapping(document.data.get("metadata")) for document in (old, new))
    promised, now = (_mapping(entries.get(PUBLICATION)) for entries in metadata)
    for name in (name for name in promised if name in now and promised[name] != now[name]):
        was, has = _mapping(promised[name]), _mapping(now[name])
        kept = str(was.get("guarantee")).startswith(str(has.get("guarantee")))
        stronger = has.get("critical") and kept
        yield not stronger, f'output "{name}" is now {has.get("guarantee")}'


def _ports(document: Document, side: str) -> dict[str, str]:
    """By name, the contract at each input or output of a transformation or a pipeline."""
    data = document.data
    if CONTRACTS in data:
        return {str(k): str(v) for k, v in _mapping(_mapping(data[CONTRACTS]).get(side)).items()}
    listed = _mapping(data.get("interface", data)).get(side)
    ports = map(_mapping, listed if isinstance(listed, list) else ())
    return {
        str(port.get("name", port.get("id"))): str(port.get("contractRef", port.get("schema")))
        for port in ports
    }


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
