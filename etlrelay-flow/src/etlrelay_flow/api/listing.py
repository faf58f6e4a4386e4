"""Asking the sources for their tables, and choosing those that a command works on."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import filterfalse

from etlrelay.diagnostics import Diagnostic, no_such, quoted, suggestion
from etlrelay.session import Session
from etlrelay_arrow.tables import ListedTable, ListsTables
from etlrelay_flow.findings import Place, Severity, blame
from etlrelay_flow.loading.parts import ends_by_source, has_tables, names_in, without_tables
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.tables import Table, chosen, is_pattern
from etlrelay_flow.plan import READ, WRITE, Dataset, Plan
from etlrelay_flow.publishing.owner import CHANGES
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.connecting import build


@dataclass
class Selection:
    """What a command works on."""

    rest: Plan | None
    """The flows that run once."""
    tables: list[Table] = field(default_factory=list)
    listed: list[Table] = field(default_factory=list)
    """All the tables of the datasets that were asked, whatever `--only` says."""
    missing: dict[str, Diagnostic] = field(default_factory=dict)
    """The tables that are named in the file, and have never been there."""


@contextmanager
def selecting(loader: Loader, plan: Plan, session: Session) -> Iterator[Selection]:
    """List the tables, and apply `--only`. Their snapshots last as long as the block."""
    given, ends = loader.request.only, ends_by_source(plan)
    names = names_in(given)
    flows = [name for name in names if name in plan.flows]
    selection = Selection(without_tables(plan, flows if given else None))
    steps = {name: plan.feeding(ends[name]) for name in ends if name}
    named = {name for name in steps if any(node.flow in flows for node in steps[name])}
    wanted = named if given and flows == names else steps.keys()
    sources = [dataset for dataset in plan.datasets(READ) if dataset.id in wanted]
    loader.require_variables(sources)
    loader.findings.raise_if_errors(session)
    with ExitStack() as stack:
        found = {source.id: _listed(source, loader, session, stack) for source in sources}
        _label(selection, sources, found, loader)
        for source in sources:
            outputs = plan.only(ends[source.id]).datasets(WRITE)
            _check_names(selection, source, outputs, found[source.id], loader)
        selection.tables = list(selection.listed)
        if given:
            labels = [*(table.label for table in selection.listed), *selection.missing]
            picked = _picked(names_in(given, labels), labels, plan, loader)
            selection.tables = [
                t for t in selection.listed if t.label in picked or t.source in named
            ]
            selection.missing = {n: one for n, one in selection.missing.items() if n in picked}
        loader.findings.raise_if_errors(session)
        yield selection


def _listed(
    dataset: Dataset, loader: Loader, session: Session, stack: ExitStack
) -> Sequence[ListedTable]:
    source = build(dataset, dataset.source, loader.context, session)
    with blame(session, dataset.place.at("tables"), f'dataset "{dataset.id}"', source):
        if isinstance(source, ListsTables):
            found = stack.enter_context(source.tables())
        elif dataset.source and dataset.source.component.any_table:
            raise TypeError("its source sets any_table, but has no method tables")
        else:
            named = [*filterfalse(is_pattern, dataset.tables or ()), *dataset.per_table]
            if not (found := [ListedTable(name, {}) for name in dict.fromkeys(named)]):
                raise ValueError("it cannot list its tables; name each, here or under per_table")
        if not found:
            raise ValueError("it has no tables, or none that this account may see")
        if not chosen(found, dataset.tables or ()):
            hint = suggestion((dataset.tables or [""])[0], [table.name for table in found])
            raise ValueError(
                f"none of its tables matches{hint or f'; one is {quoted(found[0].name)}'}"
            )
    return found


def _label(
    selection: Selection,
    sources: list[Dataset],
    found: dict[str, Sequence[ListedTable]],
    loader: Loader,
) -> None:
    pairs = [(s, table) for s in sources for table in chosen(found[s.id], s.tables or ())]
    counts = Counter(table.name for _, table in pairs)
    for source, table in pairs:
        label = table.name if counts[table.name] == 1 else f"{source.id}.{table.name}"
        one = Table(source.id, table.name, label, table.options, table.snapshot)
        has_own = table.name in source.per_table
        bound = loader.for_table(one).dataset(source.id, {"source"}) if has_own else source
        selection.listed.append(replace(one, logged=bound.follows_log))


def _check_names(
    selection: Selection,
    source: Dataset,
    outputs: list[Dataset],
    found: Sequence[ListedTable],
    loader: Loader,
) -> None:
    """A name in the file is a mistake if its table has never been there, and not if it has gone."""
    store, names = Store.of(loader.request), {table.name for table in found}

    def never_there(name: str) -> bool:
        labels = [n + part for n in (name, f"{source.id}.{name}") for part in ("", CHANGES)]
        return name not in names and not any(store.for_table(n).folder.exists() for n in labels)

    for name in filter(never_there, (n for n in source.tables or () if not is_pattern(n))):
        message = f'dataset "{source.id}": {no_such("table", name, names, "there is no")}'
        selection.missing[name] = source.place.at("tables").diagnostic(message, "unknown-name")
    for dataset in (source, *outputs):
        for name in filter(never_there, dataset.per_table):
            # Options that miss their table may be those that keep a column out.
            hint = suggestion(name, names - dataset.per_table.keys())
            place, message = (
                dataset.place.at("per_table", name),
                f"there is no table {quoted(name)}",
            )
            severity: Severity = "error" if hint else "warning"
            loader.findings.add(place, message + hint, "unknown-name", severity, in_key=True)


def _picked(names: list[str], labels: list[str], plan: Plan, loader: Loader) -> Collection[str]:
    picked = set[str]()
    for name in names:
        fitting = [name] if name in labels else [n for n in labels if fnmatchcase(n, name)]
        if not fitting and name not in plan.flows:
            what = "table or flow" if has_tables(plan) else "flow"
            message = no_such(what, name, [*labels, *plan.flows], "no")
            loader.findings.add(Place(), f"--only: {message}", "unknown-name")
        picked.update(fitting)
    return picked


def for_one_table(loader: Loader, dataset: Dataset, name: str | None, session: Session) -> Loader:
    """For a look at a dataset with `tables`: the loader of the one called `name`, or the first."""
    with ExitStack() as stack:
        tables = {
            t.name: t
            for t in chosen(_listed(dataset, loader, session, stack), dataset.tables or ())
        }
    if name is None:
        name = next(iter(tables))
        message = f"this is table {quoted(name)}, of {len(tables):,}; --only chooses another"
        session.notify(Diagnostic(message, severity="notice"))
    elif name not in tables:
        loader.findings.add(
            Place(), f"--only: {no_such('table', name, tables, 'no')}", "unknown-name"
        )
        raise loader.findings.failure()
    return loader.for_table(Table(dataset.id, name, name, tables[name].options), loader.findings)
