"""The command `test`."""

from collections.abc import Iterator

import typer

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, plural, quoted
from etlrelay.plugins import Context
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.flow_tests import running
from etlrelay_flow.flow_tests.comparing import differences
from etlrelay_flow.flow_tests.spec import TestSpec, load_tests
from etlrelay_flow.loading.pipeline import flow_context


def run_tests(request: Request, session: Session) -> None:
    """Run every test, and say how each went; CommandError unless all pass."""
    findings, section = Findings(), Place(request.document, ("tests",))
    if not request.document.data.get("tests") or request.document.data.get("version") != 2:
        findings.add(section, "there are no tests; add a tests: section to a version 2 file")
    tests = load_tests(request.document, findings)
    findings.raise_if_errors(session)
    failed = 0
    with flow_context(session) as context:
        # A mistake in any of them is reported before the first one runs.
        ready = {
            name: running.prepare(test, section.at(name), request, context, session)
            for name, test in tests.items()
        }
        for name, test in tests.items():
            faults = list(_faults(test, section.at(name), *ready[name], session))
            failed += bool(faults)
            typer.echo(f"{'FAIL' if faults else 'ok  '}  {name}")
            for line in faults:
                typer.echo(session.secrets.redact(f"      {line}"))
    if failed:
        message = f"{failed} of {plural(len(tests), 'test')} failed"
        raise CommandError(ExitStatus.RUN, Diagnostic(message, file=request.document.file))
    typer.echo(f"{plural(len(tests), 'test')} passed")


def _faults(
    test: TestSpec, place: Place, checker: Checker, context: Context, session: Session
) -> Iterator[str]:
    try:
        written = running.run(checker, context, session)
    except CommandError as error:
        if error.status is not ExitStatus.RUN:
            raise
        errors = error.diagnostics
        if test.fails is None or not any(test.fails in found.message for found in errors):
            yield from (f"{found.file}:{found.line}: {found.message}" for found in errors)
        return
    if test.fails is not None:
        yield f"the run did not fail with {quoted(test.fails)}"
    for name, rows in test.expect.items():
        here = place.at("expect", name)
        if lines := differences(written[name], rows, here, ordered=test.ordered):
            yield f'{checker.plan.file}:{here.line}: dataset "{name}": {lines[0]}'
            yield from lines[1:]
