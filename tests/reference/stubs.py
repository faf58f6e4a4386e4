"""Stubs for the import paths in `etlrelay.moved`, which type checkers cannot follow."""

from etlrelay import moved
from tests.reference import surface

FOLDER = surface.ROOT / "etlrelay-core" / "src" / "etlrelay-stubs"


def stubs():
    lines = {old: [f"from {new} import *"] for old, new in moved.MODULES.items()}
    for old, names in moved.NAMES.items():
        if old not in moved.STILL_HERE:
            lines[old] = [f"from {home} import {name} as {name}" for name, home in names.items()]
    packages = {old.rpartition(".")[0] for old in lines}
    return {
        _file(old, package=old in packages): "".join(f"{line}\n" for line in text)
        for old, text in lines.items()
    }


def _file(module, *, package):
    path = FOLDER.joinpath(*module.split(".")[1:])
    return path / "__init__.pyi" if package else path.with_suffix(".pyi")
