"""Following the logs of a pipeline, until they are caught up or the run is stopped."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from etlrelay.diagnostics import CommandError
from etlrelay.progress import show_progress
from etlrelay.session import Session
from etlrelay_flow.api.collisions import check_destinations
from etlrelay_flow.api.each_table import Board
from etlrelay_flow.api.listing import selecting
from etlrelay_flow.api.rounds import Rounds
from etlrelay_flow.findings import Findings
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.loading.tables import Table
from etlrelay_flow.plan import Plan
from etlrelay_flow.streaming.signals import stopping_gently


@contextmanager
def subscribed(
    tables: Sequence[Table],
    loader: Loader,
    plan: Plan,
    board: Board,
    session: Session,
    *,
    take_turns: bool,
    recovers: bool = True,
) -> Iterator[dict[str, Rounds]]:
    """By dataset, the subscriptions of those `tables`."""
    with ExitStack() as stack:
        logs = {}
        for source in dict.fromkeys(table.source for table in tables):
            logs[source] = stack.enter_context(
                closing(Rounds(source, loader, plan, board, session))
            )
            own = [table for table in tables if table.source == source]
            logs[source].subscribe(own, take_turns=take_turns, recovers=recovers)
        yield logs


def follow(
    logs: dict[str, Rounds],
    loader: Loader,
    plan: Plan,
    board: Board,
    session: Session,
    after_round: Callable[[], None],
) -> None:
    """A table that has failed holds its log back, so the run ends once the others catch up."""
    with stopping_gently(session):
        while logs:
            is_last = session.stopping.is_set()
            for log in logs.values():
                log.next()
            after_round()
            caught_up = all(log.caught_up for log in logs.values())
            if is_last or (caught_up and (loader.request.until_caught_up or board.errors)):
                return
            if caught_up:
                with show_progress(board.totals, lambda: "; following the log"):
                    for log in logs.values():
                        log.wait(plan.checkpoint_every / len(logs))
                if not session.stopping.is_set():
                    _look_for_tables(logs, replace(loader, findings=Findings()), plan, session)


def _look_for_tables(logs: dict[str, Rounds], loader: Loader, plan: Plan, session: Session) -> None:
    try:
        with selecting(loader, plan, session) as selection:
            pass
    except CommandError as error:  # If the server is down, the next round waits for it.
        for found in error.diagnostics:
            message = f"new tables were not looked for: {found.message}"
            session.notify(replace(found, message=message, severity="warning", excerpt=None))
        return
    for source, log in logs.items():
        tables = [table for table in selection.tables if table.logged and table.source == source]
        if {table.label for table in tables} != set(log.labels):
            log.subscribe(tables, take_turns=check_destinations(loader, plan, selection, session))
