"""The arguments that several commands share, those of plugins included."""

from typing import Annotated

import typer

File = Annotated[str, typer.Argument(metavar="FILE", help="A YAML file, or module:FlowClass.")]
"""The argument FILE."""
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
"""The flag `--json`."""
Profile = Annotated[
    str | None, typer.Option(metavar="NAME", help="The profile that rebinds the datasets.")
]
"""The option `--profile`."""
Parameters = Annotated[
    list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="Set a run parameter.")
]
"""The option `--param`."""
StateDir = Annotated[
    str | None, typer.Option(metavar="FOLDER", help="Where state and run records are kept.")
]
"""The option `--state-dir`."""
Only = Annotated[
    list[str] | None, typer.Option(metavar="NAMES", help="Only these tables or flows, as a,b.")
]
"""The option `--only`."""
Jobs = Annotated[int | None, typer.Option(metavar="N", min=1, help="How many tables at a time.")]
"""The option `--jobs`."""
Backend = Annotated[
    str | None, typer.Option(metavar="NAME", help="Where the steps run: local, or dask.")
]
"""The option `--backend`."""
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="The address of an existing cluster.")
]
"""The option `--scheduler`."""
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Workers to start, if there is no --scheduler.")
]
"""The option `--workers`."""


def backend_options(
    name: str | None, scheduler: str | None = None, workers: int | None = None
) -> dict[str, object]:
    """The back end's options, from whichever of --backend, --scheduler and --workers are set."""
    given = {"type": name, "scheduler": scheduler, "workers": workers}
    return {key: value for key, value in given.items() if value is not None}


def parse_parameters(given: list[str] | None, flag: str = "--param") -> dict[str, str]:
    """The `NAME=VALUE` pairs of a repeated flag."""
    pairs = [pair.partition("=") for pair in given or ()]
    if not all(name and equals for name, equals, _ in pairs):
        raise typer.BadParameter("write it as NAME=VALUE", param_hint=flag)
    return {name: value for name, _, value in pairs}
