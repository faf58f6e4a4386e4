"""What the installed distributions offer, read from their metadata without importing them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata

logger = logging.getLogger(__name__)

API_VERSION = 1
"""The version of the plugin API that this release implements."""

GROUPS = {
    "source": "etlrelay.sources",
    "sink": "etlrelay.sinks",
    "processor": "etlrelay.processors",
    "storage": "etlrelay.storage",
    "format": "etlrelay.formats",
    "hooks": "etlrelay.hooks",
}
_KINDS = {group: kind for kind, group in GROUPS.items()}

KNOWN = {
    ("source", "file"): "etlrelay-files",
    ("source", "sql"): "etlrelay-sql",
    ("source", "kafka"): "etlrelay-kafka",
    ("source", "delta"): "etlrelay-delta",
    ("source", "http"): "etlrelay-http",
    ("source", "python"): "etlrelay-flow",
    ("sink", "file"): "etlrelay-files",
    ("sink", "sql"): "etlrelay-sql",
    ("sink", "kafka"): "etlrelay-kafka",
    ("sink", "delta"): "etlrelay-delta",
    ("processor", "select_columns"): "etlrelay-arrow",
    ("processor", "rename_columns"): "etlrelay-arrow",
    ("processor", "filter_rows"): "etlrelay-arrow",
    **{
        ("processor", name): "etlrelay-duckdb"
        for name in ("derive", "where", "validate", "join", "aggregate", "deduplicate", "sql")
    },
    **{
        ("processor", name): "etlrelay-flow"
        for name in ("explode", "limit", "window", "partition", "python", "flatten")
    },
    ("processor", "fetch"): "etlrelay-http",
    ("storage", "local"): "etlrelay-localfs",
    ("storage", "s3"): "etlrelay-s3",
    ("format", "csv"): "etlrelay-csv",
    ("format", "parquet"): "etlrelay-parquet",
    ("format", "tsv"): "etlrelay-csv",
    ("format", "json"): "etlrelay-json",
    ("format", "jsonl"): "etlrelay-json",
    ("format", "excel"): "etlrelay-excel",
    ("format", "xlsx"): "etlrelay-excel",
    ("format", "avro"): "etlrelay-avro",
}
"""The distribution of each first-party component. Listings use this order, 1.0's first."""

KNOWN_FROM_HOOKS = {
    ("engine", "sql"): "etlrelay-duckdb",
    ("backend", "dask"): "etlrelay-dask",
    ("plan format", "html"): "etlrelay-lineage",
    ("plan format", "mermaid"): "etlrelay-lineage",
    ("contract format", "odcs"): "etlrelay-lineage",
}
KNOWN_COMMANDS = {
    **dict.fromkeys(("check", "verify", "plan", "preview", "infer", "copy"), "etlrelay-flow"),
    **dict.fromkeys(("runs", "schedule", "schema", "test", "state"), "etlrelay-flow"),
    **dict.fromkeys(("replay", "backfill"), "etlrelay-flow"),
    "contracts": "etlrelay-lineage",
}
OURS = frozenset({"etlrelay-core", "etlrelay-testing", *KNOWN.values(), *KNOWN_FROM_HOOKS.values()})
_PREINSTALLED = {
    "etlrelay_arrow": "etlrelay-arrow",
    "etlrelay_files": "etlrelay-files",
    "etlrelay_scaffold": "etlrelay-testing",
}
"""An editable install of core lists the entry points of these packages too."""


class PluginError(Exception):
    """A component is unknown, not installed, or broken. `code` is a diagnostic code."""

    def __init__(self, message: str, code: str = "missing-plugin") -> None:
        super().__init__(message)
        self.code = code
        """The diagnostic code, such as `missing-plugin`."""


@dataclass(frozen=True)
class Offer:
    """One entry point of one distribution."""

    kind: str
    name: str
    distribution: str
    version: str
    entry_point: metadata.EntryPoint

    def load(self) -> object:
        """Import the object; PluginError if that fails in any way."""
        try:
            return self.entry_point.load()
        except (Exception, SystemExit) as error:
            raise self.broken(f"importing it raised {type(error).__name__}: {error}") from error

    def require_version(self, version: object) -> None:
        """Raise PluginError if the plugin says that it is written for another API."""
        if version != API_VERSION:
            raise self.broken(
                f"it is written for plugin API version {version}, and this ETLRelay "
                f"has version {API_VERSION}; install releases that match"
            )

    def broken(self, cause: str) -> "BrokenPluginError":
        """The error to raise when this offer cannot be used."""
        subject = f'the {self.kind} "{self.name}" of {self.distribution} {self.version} is broken'
        return BrokenPluginError(subject, cause)


class BrokenPluginError(PluginError):
    """A component is installed but cannot be used."""

    def __init__(self, subject: str, cause: str) -> None:
        super().__init__(f"{subject}: {cause}")
        self.cause = cause


def find_offers() -> list[Offer]:
    """Every ETLRelay entry point: by kind, ours first, the others by name."""
    # A distribution that is on the path twice counts once, where Python would import it from.
    unique: dict[tuple[str, str, str], Offer] = {}
    for offer in _scan():
        unique.setdefault((offer.kind, offer.name, offer.distribution), offer)
    kinds, ranks = list(GROUPS), {key: rank for rank, key in enumerate(KNOWN)}

    def order(offer: Offer) -> tuple[int, int, str, str]:
        rank = ranks.get((offer.kind, offer.name), len(ranks))
        return kinds.index(offer.kind), rank, offer.name, offer.distribution

    return sorted(unique.values(), key=order)


def _scan() -> Iterator[Offer]:
    for distribution in metadata.distributions():
        try:
            ours = [point for point in distribution.entry_points if point.group in _KINDS]
            if ours:
                about = distribution.metadata
                for point in ours:
                    owner = _PREINSTALLED.get(point.module.partition(".")[0], about["Name"])
                    yield Offer(_KINDS[point.group], point.name, owner, about["Version"], point)
        except Exception as error:
            # `metadata.entry_points()` would give up on every distribution here.
            logger.warning("Skipped %s, whose metadata is damaged: %s", distribution.name, error)


def distribution_of(module: str) -> str:
    """The name of the plugin that `module` belongs to, or else the module's own name."""
    package = module.partition(".")[0]
    owners = (offer for offer in _scan() if offer.entry_point.module.partition(".")[0] == package)
    return next((owner.distribution for owner in owners), module)


def install_hint(distribution: str) -> str:
    """Say how to install `distribution`. The caller puts the sentence's subject in front."""
    return (
        f"needs {distribution}, which is not installed; "
        f"in the ETLRelay checkout, run: pip install ./{distribution}"
    )
