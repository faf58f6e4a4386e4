"""What comes before any command connects."""

from pathlib import Path

from etlrelay.session import Session
from etlrelay_flow.api.checking import checked
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.findings import Place
from etlrelay_flow.loading.parts import names_in, without_tables
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.plan import READ, WRITE, Plan
from etlrelay_flow.publishing.positions.refreshing import refreshing


def only_flows(loader: Loader, plan: Plan) -> Plan:
    """The flows that `--only` names, for a run that takes no dataset's tables."""
    flows = names_in(loader.request.only)
    for name in (name for name in flows if name not in plan.flows):
        loader.findings.unknown(Place(), "flow", name, plan.flows)
    return without_tables(plan, flows) or plan if flows else plan


def ready_to_connect(
    loader: Loader, plan: Plan, session: Session, scratch: Path | None = None, *, reads: bool = True
) -> Checker:
    """Check `plan`, and the variables that it needs. In a full refresh the checker's plan differs.

    `reads` is false if only a back end's workers connect to the sources.
    """
    request, checker = loader.request, checked(loader, plan, scratch)
    if request.full_refresh:
        plan = refreshing(checker.plan, loader.context, loader.findings, may_empty=request.replace)
        checker = checker.anew(plan)
    read = [*checker.plan.datasets(READ), *checker.plan.lookups] if reads else []
    loader.require_variables([*read, *checker.plan.datasets(WRITE)])
    loader.findings.raise_if_errors(session)
    return checker
