"""The pages under docs/reference."""

import inspect
import re
from enum import EnumType

import typer.main

from etlrelay.cli.app import create_app
from etlrelay.installed import API_VERSION, OURS
from etlrelay.plugins import Plugins
from etlrelay.plugins.reference import option_rows
from etlrelay.session import Session
from tests.reference import surface

FOLDER = surface.ROOT / "docs" / "reference"
NOTE = "`nox -s docs` generates this page from the code."
FIRST = [
    "etlrelay_arrow.connectors.RecordSource",
    "etlrelay_arrow.connectors.TransactionalSink",
    *(f"etlrelay.plugins.{name}" for name in ("Component", "Step", "Format", "Context", "Traits")),
    *(f"etlrelay.plugins.{name}" for name in ("Batch", "Transform", "Output", "Violation")),
    "etlrelay.plugins.OptionsError",
]


def pages():
    return {
        FOLDER / f"{page.__name__}.md": "\n".join(page()) + "\n"
        for page in (api, commands, components)
    }


def _table(heading, rows):
    if rows := [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]:
        yield ""
        yield from (f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def _ours():
    session = Session()
    session.offers = [one for one in session.offers if one.distribution in OURS]
    return session


def components():
    yield from (
        "# Components",
        "",
        f"{NOTE} `etlrelay plugins show NAME` gives the same for any plugin.",
    )
    offers = [one for one in _ours().offers if one.kind != "hooks"]
    plugins = Plugins(offers)
    for offer in offers:
        model = plugins.model(offer.kind, offer.name)
        yield from ("", f"## {offer.kind.title()} `{offer.name}`", "")
        yield f"{inspect.cleandoc(model.__doc__)} From `{offer.distribution}`."
        rows = ((f"`{key}`", *rest) for key, *rest in option_rows(model))
        yield from _table(["Option", "Takes", "Need", "Meaning"], rows)


def commands():
    yield from ("# Commands", "", f"{NOTE} See also [Command line](../cli.md).")
    yield from _command(typer.main.get_command(create_app(_ours())), "etlrelay")


def _command(command, words):
    def spelt(one):
        kind = one.type_descriptor.annotation
        choices = "|".join(kind) if isinstance(kind, EnumType) else ""
        value = "" if getattr(one, "is_flag", False) else one.metavar or choices or one.name.upper()
        return f"{' '.join(one.opts)} {value}".strip() if one.opts[0][0] == "-" else value

    arguments = [one for one in command.params if one.opts[0][0] != "-"]
    usage = [spelt(one) if one.required else f"[{spelt(one)}]" for one in arguments]
    assert command.help, f"{words} has no help"
    assert all(one.help for one in command.params), f"something that {words} takes has no help"
    yield from ("", f"## `{' '.join([words, *usage])}`", "", command.help)
    yield from _table(["Takes", "Meaning"], ((f"`{spelt(p)}`", p.help) for p in command.params))
    for name, child in sorted(getattr(command, "commands", {}).items()):
        yield from _command(child, f"{words} {name}")


def api():
    yield from (
        "# Plugin API",
        "",
        f"Version {API_VERSION}. {NOTE} See [Writing a plugin](../plugins.md).",
        "",
        "## What most plugins need",
    )
    yield from _table(["Name", "From", "Meaning"], map(_first, FIRST))
    homes = {}
    for path in surface.FOR_PLUGINS:
        yield from ("", f"## `{path}`", "", _summary(surface.packages()[path]))
        members = surface.public_members(path)
        again = [name for name, one in members.items() if homes.setdefault(one.path, path) != path]
        if again:
            yield from ("", f"It also has {', '.join(f'`{name}`' for name in again)}, as above.")
        rows = (row for name in members if name not in again for row in _rows(name, members[name]))
        yield from _table(["Name", "Meaning"], rows)


def _first(path):
    module, _, name = path.rpartition(".")
    meaning = surface.public_members(module)[name].docstring.value.partition("\n\n")[0]
    return f"`{name}`", f"[`{module}`](#{module.replace('.', '')})", meaning


def _rows(name, member):
    shape = ""
    if member.is_function:
        shape = _typed(member) + (f" -> {member.returns}" if member.returns else "")
    elif member.is_attribute and member.annotation:
        shape = f": {member.annotation}"
    elif member.is_class and (made := member.members.get("__init__")) and made.lineno:
        shape = _typed(made)
    yield f"`{name}{shape}`", _summary(member)
    if member.is_class:
        for inner, one in surface.class_members(member, inherited=False).items():
            if inner != "__init__":
                yield from _rows(f"{name}.{inner}", one)


def _typed(function):
    return re.sub(r"^\((self|cls)(, )?", "(", surface.signature(function, typed=True))


def _summary(member):
    """Its docstring, or that of the member which it overrides."""
    bases = member.parent.mro() if member.parent and member.parent.is_class else ()
    alike = (member, *(base.members.get(member.name) for base in bases))
    return next(
        (
            " ".join(one.docstring.value.split())
            for one in alike
            if one is not None and one.docstring
        ),
        "",
    )
