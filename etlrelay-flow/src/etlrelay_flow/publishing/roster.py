"""What a pipeline remembers of its tables as a whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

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

    def replace_logs(self, notes: Sequence[str]) -> list[str]:
        """Remember what each followed log would leave behind, and return what was there before."""
        file = self.store.folder / "logs.json"
        if (before := list(load(file).get("left_behind", []))) != list(notes):
            save(file, {"left_behind": list(notes)})
        return before

    def acknowledge(self, tables: Sequence[str], *, rest: bool) -> None:
        """Once no table is left to load, a run over the same input is no longer a retry."""
        if all(map(self.last_loaded, tables)):
            for store in (*map(self.store.for_table, tables), *[self.store] * rest):
                if (state := State.load(store)).delivered:
                    state.with_nothing_to_retry().save(store)
