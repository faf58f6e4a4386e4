"""Running a pipeline. What only some runs need is imported by those."""

from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from etlrelay.diagnostics import CommandError
from etlrelay.plugins import Context
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.api.once import Outcome, run_once
from etlrelay_flow.api.preparing import only_flows, ready_to_connect
from etlrelay_flow.checking.logs import logs_of
from etlrelay_flow.loading.compiled import with_profile
from etlrelay_flow.loading.parts import has_tables
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.publishing.roster import Roster
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.records import Record

if TYPE_CHECKING:
    from etlrelay_flow.api.stand_ins import StandIns


def run_flow(request: Request, session: Session, stand_ins: "StandIns | None" = None) -> Outcome:
    """Load, check, run and publish. The command line and the classes both run through this."""
    outcome = Outcome()
    try:
        request = with_profile(request)
        store = Store.of(request)
        early = Record(None, store, session, request.report)
        with (
            nullcontext() if stand_ins else early.if_none_is_kept(),
            flow_context(session) as context,
        ):
            if stand_ins:
                _run_with_stand_ins(request, context, stand_ins, store, session, outcome)
                return outcome
            loader = Loader.open(request, context, to_run=True)
            plan = loader.plan()
            if not (logs_of(plan) or loader.findings.errors()):
                Roster(store, session).replace_logs([])
            if has_tables(plan):
                from etlrelay_flow.api.many_tables import run_with_tables

                ready_to_connect(loader, plan, session)
                run_with_tables(loader, plan, store, session, outcome)
            elif request.only:
                from etlrelay_flow.api.listing import selecting

                with selecting(loader, plan, session) as selection:
                    run_once(loader, selection.rest or plan, store, session, outcome)
            else:
                run_once(loader, plan, store, session, outcome)
    except CommandError as error:
        outcome.error = error
    return outcome


def _run_with_stand_ins(
    request: Request,
    context: Context,
    stand_ins: "StandIns",
    store: Store,
    session: Session,
    outcome: Outcome,
) -> None:
    """It runs in this process, where the rows are."""
    from etlrelay_flow.api.stand_ins import StandInLoader, store_apart

    opened = Loader.open(replace(request, backend={"type": "local"}), context, to_run=True)
    loader = StandInLoader(**vars(opened), stand_ins=stand_ins)
    plan = loader.standing_in(only_flows(loader, loader.plan()), store, session)
    with store_apart(store, plan) as own:
        run_once(loader, plan, own, session, outcome)
