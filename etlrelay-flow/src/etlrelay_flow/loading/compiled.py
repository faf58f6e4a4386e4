"""What the loader, the store and a run ask of a pipeline that was written as a class."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

from etlrelay.diagnostics import Diagnostic
from etlrelay.report import Request
from etlrelay.session import Session
from etlrelay_flow.findings import Findings
from etlrelay_flow.loading.project import Project
from etlrelay_flow.plan import Plan


@runtime_checkable
class CompiledFlow(Protocol):
    """A Flow class, as a document with the data that its YAML would have."""

    def with_profile(self, request: Request) -> Request:
        """`request`, with the profile that it names looked up."""

    def project(self, profile: str | None, findings: Findings, *, to_run: bool) -> Project:
        """The flow's declarations. With no profile, unbound assets are errors only if `to_run`."""

    def home(self) -> tuple[Path, str, Path | None]:
        """Its project's folder, the key of its state there, and the file that defines it."""

    def has_callbacks(self) -> bool:
        """Whether the flow has any failure callbacks."""

    def call_back(
        self, plan: Plan, diagnostics: Sequence[Diagnostic], attempt: int, session: Session
    ) -> None:
        """Tell its callbacks which outputs have failed."""

    def without_callbacks(self) -> Self:
        """A copy with no callbacks, which can be sent to another process."""


def with_profile(request: Request) -> Request:
    """`request`, with its profile found if it is for a class."""
    document = request.document
    return document.with_profile(request) if isinstance(document, CompiledFlow) else request
