"""What a pipeline remembers of its tables as a whole."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from etlrelay.diagnostics import Diagnostic
from etlrelay.session import Session
from etlrelay_flow.publishing.journal import State
from etlrelay_flow.publishing.store import Store, load, save


class Roster:
    """Each table has a store of its own, inside `store`."""

    def __init__(self, store: Store, session: Session) -> None:
        self.store, self._session = store, session

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only run of the pipeline's tables."""
        with self.store.locked(name="tables.lock"):
            self.store.for_table("any").folder.parent.mkdir(exist_ok=True)
            yield

    def last_loaded(self, table: str) -> str:
        """The id of the table's last run, or nothing if that did not succeed. Ids sort by time.

        Runs take the tables in this order, so one that was killed goes on with those that are
        left. It then does the others too, since their source may have changed meanwhile.
        """
        last = next(self.store.for_table(table).records(self._session.notify), None)
        return str(last["id"]) if last and last["status"] == "succeeded" else ""

    def replace(self, tables: Sequence[str]) -> list[str]:
        """Remember these, and return those of the last run that are not among them."""
        file = self.store.folder / "tables.json"
        before = load(file).get("tables", [])
        if before != list(tables):
            save(file, {"tables": list(tables)})
        return sorted(set(before) - set(tables))

    def replace_logs(self, notes: Sequence[str], *, removed: Collection[str] = ()) -> None:
        """Remember what each followed log would leave behind, and warn of those that now have."""
        file = self.store.folder / "logs.json"
        before = load(file).get("left_behind", [])
        for note in (note for note in before if note not in (*notes, *removed)):
            message = f"a log is no longer followed, and {note}"
            self._session.notify(Diagnostic(message, severity="warning"))
        if before != list(notes):
            save(file, {"left_behind": list(notes)})

    def acknowledge(self, tables: Sequence[str], *, rest: bool) -> None:
        """Once no table is left to load, a run over the same input is no longer a retry."""
        if all(map(self.last_loaded, tables)):
            for store in (*map(self.store.for_table, tables), *[self.store] * rest):
                if (state := State.load(store)).delivered:
                    state.with_nothing_to_retry().save(store)
