"""Finding components by name, and importing each on first use."""

import logging
import pkgutil
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import PurePath
from typing import Any, TypeVar

from pydantic import ValidationInfo

from etlrelay.diagnostics import no_such
from etlrelay.hooks import Hooks
from etlrelay.installed import (
    KNOWN,
    KNOWN_FROM_HOOKS,
    BrokenPluginError,
    Offer,
    PluginError,
    find_offers,
    install_hint,
)
from etlrelay.plugins.component import Component, Context, Format
from etlrelay.sql_engines.factory import SqlEngineFactory

logger = logging.getLogger(__name__)

M = TypeVar("M", Component, Format)

# A component has to define `build`, or one of the methods for its kind.
_METHODS = {
    "source": ("read", "scan"),
    "sink": ("write", "stage"),
    "processor": ("process", "prepare"),
    "storage": ("open_read", "open_write"),
    "format": ("reader", "writer"),
}
_OF_DATASETS = ("type", "contract", "critical", "min_rows", "fields", "metadata", "latest_window")
_RESERVED = {"source": _OF_DATASETS, "sink": _OF_DATASETS, "processor": ("type",)}


class Plugins:
    """The installed components. A failed lookup raises PluginError, and affects no other."""

    def __init__(self, offers: Iterable[Offer] | None = None) -> None:
        self._offers: dict[tuple[str, str], list[Offer]] = {}
        for offer in find_offers() if offers is None else offers:
            self._offers.setdefault((offer.kind, offer.name), []).append(offer)

    def names(self, kind: str) -> tuple[str, ...]:
        """The installed names of `kind`, broken ones included. Nothing is imported."""
        return tuple(name for offered, name in self._offers if offered == kind)

    def component(self, kind: str, name: str) -> type[Component]:
        """The source, sink, processor or storage called `name`."""
        return self._load(kind, name, Component)

    def format(self, name: str) -> type[Format]:
        """The file format called `name`."""
        return self._load("format", name, Format)

    def model(self, kind: str, name: str) -> type[Component] | type[Format]:
        """The component or format called `name`, depending on `kind`."""
        return self.format(name) if kind == "format" else self.component(kind, name)

    def offers(self, kind: str, name: str) -> bool:
        """Whether `name` is installed, or is a first-party component that could be."""
        return (kind, name) in self._offers or (kind, name) in KNOWN

    def format_of(self, path: str) -> str | None:
        """The format for the extension of `path`. A format named after it is tried first."""
        extension = PurePath(path).suffix.lower()
        for name in sorted(self.names("format"), key=lambda name: f".{name}" != extension):
            with suppress(PluginError):
                if extension in self.format(name).extensions:
                    return name
        known = extension[1:]
        return known if self.offers("format", known) else None

    def provided(self, kind: str, name: str) -> Any:
        """Import the `engine`, `backend`, `plan format` or `contract format` that a hook adds."""
        answers = self._hooks.call(f"etlrelay_{kind.replace(' ', '_')}s")
        paths = [answer[name] for answer in answers if name in answer]
        if not paths:
            raise absent(kind, name, (known for answer in answers for known in answer))
        subject = f'the {kind} "{name}" cannot be used'
        if len(paths) > 1:
            raise BrokenPluginError(subject, f"{' and '.join(paths)} each claim this name")
        try:
            return pkgutil.resolve_name(paths[0])
        except ModuleNotFoundError as error:
            cause = f"it needs {error.name}, which is not installed; run: pip install {error.name}"
            raise BrokenPluginError(subject, cause) from error
        except Exception as error:
            cause = f"importing {paths[0]} raised {type(error).__name__}: {error}"
            raise BrokenPluginError(subject, cause) from error

    @cached_property
    def _hooks(self) -> Hooks:
        return Hooks(offer for offers in self._offers.values() for offer in offers)

    def _load(self, kind: str, name: str, base: type[M]) -> type[M]:
        if (kind, name) not in self._offers:
            raise absent(kind, name, self.names(kind))
        offer, *rivals = self._offers[kind, name]
        if rivals:
            claimants = " and ".join(claim.distribution for claim in (offer, *rivals))
            cause = f"{claimants} each claim this name; uninstall all but one"
            raise BrokenPluginError(f'the {kind} "{name}" cannot be used', cause)
        model = offer.load()
        if not (isinstance(model, type) and issubclass(model, base)):
            expected = f"etlrelay.plugins.{base.__name__}"
            raise offer.broken(f"{offer.entry_point.value} is not a subclass of {expected}")
        offer.require_version(model.api_version)
        builds = getattr(model, "build", Component.build) is not Component.build
        if not (builds or any(hasattr(model, method) for method in _METHODS[kind])):
            raise offer.broken(f"{model.__name__} has no method {' or '.join(_METHODS[kind])}")
        try:
            model.model_rebuild()
        except Exception as error:
            raise offer.broken(f"its options are not a valid model: {error}") from error
        for key in reserved_options(kind, model):
            # Not an error, since in version 1 the name is free.
            message = 'the %s "%s" of %s has an option "%s", which ETLRelay takes for itself in '
            message += "flows; the plugin has to give it another name"
            logger.warning(message, kind, name, offer.distribution, key)
        return model


def reserved_options(kind: str, model: type[Component] | type[Format]) -> list[str]:
    """Those of its options whose names have a meaning of their own in a flow."""
    return [key for key in model.keys() if key in _RESERVED.get(kind, ())]  # noqa: SIM118


def context_of(info: ValidationInfo) -> Context:
    """The `Context` inside a validator. Options constructed in Python get a default one."""
    if isinstance(info.context, Context):
        return info.context
    return Context(Plugins(), SqlEngineFactory())


def absent(kind: str, name: str, available: Iterable[str]) -> PluginError:
    """The error for a name that is not installed, with an install hint or a suggestion."""
    if distribution := (KNOWN | KNOWN_FROM_HOOKS).get((kind, name)):
        return PluginError(f'the {kind} "{name}" {install_hint(distribution)}')
    ours = [known for known_kind, known in KNOWN if known_kind == kind]
    return PluginError(no_such(kind, name, dict.fromkeys([*available, *ours])), "unknown-name")
