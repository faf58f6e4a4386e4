"""The arguments that several commands share, those of plugins included."""

from typing import Annotated

import typer

File = Annotated[str, typer.Argument(metavar="FILE", help="A YAML file, or module:FlowClass.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Profile = Annotated[
    str | None, typer.Option(metavar="NAME", help="The profile that rebinds the datasets.")
]
Parameters = Annotated[
    list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="Set a run parameter.")
]
StateDir = Annotated[
    str | None, typer.Option(metavar="FOLDER", help="Where state and run records are kept.")
]


def parse_parameters(given: list[str] | None, flag: str = "--param") -> dict[str, str]:
    """The `NAME=VALUE` pairs of a repeated flag."""
    pairs = [one.partition("=") for one in given or ()]
    if not all(name and equals for name, equals, _ in pairs):
        raise typer.BadParameter("write it as NAME=VALUE", param_hint=flag)
    return {name: value for name, _, value in pairs}
