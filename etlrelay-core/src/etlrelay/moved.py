"""Import paths of earlier releases whose code now lives elsewhere. They give the same objects.

`etlrelay-stubs`, which `nox -s docs` generates from these tables, keeps them typed.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_IN_ARROW = "concurrency distant_years hexadecimal jsontext layout processors spool"
_IN_V1 = (
    "component_dispatcher component_factory component_validator errors loader pipeline_builder "
    "registry validator"
)
MODULES = {
    **{f"etlrelay.{name}": f"etlrelay_arrow.{name}" for name in _IN_ARROW.split()},
    **{
        f"etlrelay.processors.{name}": f"etlrelay_arrow.processors.{name}"
        for name in ("filter_rows", "rename_columns", "select_columns")
    },
    **{f"etlrelay.config.{name}": f"etlrelay.v1.{name}" for name in _IN_V1.split()},
    "etlrelay.cli.progress": "etlrelay.progress",
    "etlrelay.cli.session": "etlrelay.session",
    "etlrelay.config.engines": "etlrelay.sql_engines.per_run",
    "etlrelay.config.sql_engine_factory": "etlrelay.sql_engines.factory",
    "etlrelay.default_components": "etlrelay.v1.catalog",
    "etlrelay.file_formats": "etlrelay.v1.file_formats",
    "etlrelay.readers.yaml": "etlrelay.v1.yaml_reader",
    "etlrelay.sinks.file": "etlrelay_files.v1.sink",
    "etlrelay.sources.file": "etlrelay_files.v1.source",
    "etlrelay.testing": "etlrelay_testing",
}
"""Each old path is another name for the new module."""

_CONFORMING = (
    "LARGEST_EXACT_INTEGER FieldSpec Uniqueness assignable cast_plainly conform constrain convert "
    "convert_option each_distinct parse_contracts readable survives_as_float without_nulls"
)
NAMES: dict[str, dict[str, str]] = {
    "etlrelay.config": {},
    "etlrelay.contracts": dict.fromkeys(_CONFORMING.split(), "etlrelay_arrow.contracts"),
    "etlrelay.readers": {
        "CsvReader": "etlrelay_csv",
        "ParquetReader": "etlrelay_parquet",
        **dict.fromkeys(("YamlDocumentError", "YamlReader"), "etlrelay.v1.yaml_reader"),
    },
    "etlrelay.readers.csv": {"CsvReader": "etlrelay_csv"},
    "etlrelay.readers.parquet": {"ParquetReader": "etlrelay_parquet"},
    "etlrelay.sinks": {"FileSink": "etlrelay_files", "SqlSink": "etlrelay_sql"},
    "etlrelay.sinks.sql": {"SqlSink": "etlrelay_sql"},
    "etlrelay.sources": {"FileSource": "etlrelay_files", "SqlSource": "etlrelay_sql"},
    "etlrelay.sources.sql": {"SqlSource": "etlrelay_sql"},
    "etlrelay.storage": {
        "LocalFileSystem": "etlrelay_localfs",
        **dict.fromkeys(("copy_when_complete", "split_codec"), "etlrelay_files"),
    },
    "etlrelay.storage.local": {"LocalFileSystem": "etlrelay_localfs"},
    "etlrelay.writers": {"CsvWriter": "etlrelay_csv", "ParquetWriter": "etlrelay_parquet"},
    "etlrelay.writers.csv": {"CsvWriter": "etlrelay_csv"},
    "etlrelay.writers.parquet": {"ParquetWriter": "etlrelay_parquet"},
}
"""Each name is imported from its new home on first use, since that may be an absent plugin."""

STILL_HERE = ("etlrelay.contracts", "etlrelay.storage")
"""The modules in `NAMES` that also have code of their own."""


def moved_name(module: str, name: str) -> object:
    """The `__getattr__` of a module in `NAMES`."""
    if (inner := f"{module}.{name}") in MODULES or inner in NAMES:
        return import_module(inner)
    if (home := NAMES[module].get(name)) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    try:
        return getattr(import_module(home), name)
    except ModuleNotFoundError as error:
        if error.name != home:
            raise
        from etlrelay.installed import install_hint

        hint = install_hint(home.replace("_", "-"))
        raise ImportError(f"{module}.{name} {hint}", name=home) from None


class OldPaths:
    """The `sys.meta_path` finder and loader that resolves the old import paths."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in MODULES or (name in NAMES and name not in STILL_HERE):
            return ModuleSpec(name, self, is_package=name in NAMES)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name in MODULES:
            sys.modules[name] = import_module(MODULES[name])
        else:
            vars(module).update(__all__=list(NAMES[name]), __getattr__=partial(moved_name, name))
