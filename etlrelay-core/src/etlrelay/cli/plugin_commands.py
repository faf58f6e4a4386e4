"""`plugins list` and `plugins show`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated

import typer

from etlrelay.cli.flags import AsJson
from etlrelay.cli.tables import table
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, no_such
from etlrelay.installed import KNOWN, BrokenPluginError, Offer, install_hint

if TYPE_CHECKING:
    from etlrelay.plugins import Options
    from etlrelay.session import Session

_COLUMNS = ("kind", "name", "distribution", "version", "status")


def list_plugins(context: typer.Context, as_json: AsJson = False) -> None:
    """List every installed component, and whether it loads."""
    session: Session = context.obj
    rows = [
        (offer.kind, offer.name, offer.distribution, offer.version, status)
        for offer in session.offers
        # Hooks are not components: a pipeline cannot name them, so they show only when broken.
        if (status := _status(offer, session)) != "ok" or offer.kind != "hooks"
    ]
    if as_json:
        typer.echo(json.dumps([dict(zip(_COLUMNS, row, strict=True)) for row in rows], indent=2))
    else:
        typer.echo(table([[column.upper() for column in _COLUMNS], *rows]))


def show(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name from `plugins list`.")],
) -> None:
    """Describe a component and its options."""
    from etlrelay.plugins.reference import describe

    session: Session = context.obj
    components = [offer for offer in session.offers if offer.kind != "hooks"]
    offers = [offer for offer in components if offer.name == name]
    if not offers:
        ours = {known: distribution for (_, known), distribution in KNOWN.items()}
        names = dict.fromkeys(offer.name for offer in components)
        if name in ours:
            raise _refusal(f'"{name}" {install_hint(ours[name])}')
        raise _refusal(no_such("component", name, names))
    sections, broken = [], []
    for offer in offers:
        heading = f"{offer.name}: {offer.kind} from {offer.distribution} {offer.version}"
        try:
            sections.append(f"{heading}\n\n{describe(_model(offer, session))}")
        except BrokenPluginError as error:
            broken.append(str(error))
    if sections:
        typer.echo("\n\n".join(sections))
    if broken:
        raise _refusal(*dict.fromkeys(broken))


def _refusal(*messages: str) -> CommandError:
    return CommandError(ExitStatus.CONFIGURATION, *map(Diagnostic, messages))


def _model(offer: Offer, session: Session) -> type[Options]:
    from etlrelay.plugins import Plugins

    return Plugins(session.offers).model(offer.kind, offer.name)


def _status(offer: Offer, session: Session) -> str:
    try:
        if offer.kind != "hooks":
            _model(offer, session)
        elif offer in session.hooks.broken:
            raise session.hooks.broken[offer]
    except BrokenPluginError as error:
        return session.secrets.redact(f"broken: {' '.join(error.cause.split())}")
    return "ok"
