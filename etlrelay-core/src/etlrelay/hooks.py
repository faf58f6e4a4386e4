"""The hooks through which plugins add commands and configuration versions, and watch runs.

A plugin names a module in the entry-point group `etlrelay.hooks` and marks functions in it with
`hookimpl`. That module is imported for every command, `--help` included, so it should import
anything heavy inside its functions. It may set `api_version`.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import pluggy

from etlrelay.installed import OURS, BrokenPluginError, Offer

if TYPE_CHECKING:
    import typer

    from etlrelay.documents import Document
    from etlrelay.report import Request
    from etlrelay.session import Session

__all__ = ["ConfigVersion", "Event", "Specs", "hookimpl"]

logger = logging.getLogger(__name__)
_events = logging.getLogger("etlrelay.run")

hookimpl = pluggy.HookimplMarker("etlrelay")
"""The decorator that marks a function as implementing the hook of the same name."""
_hookspec = pluggy.HookspecMarker("etlrelay")


@dataclass(frozen=True)
class Event:
    """Something that happened in a run, such as `run_started`. It holds no rows and no secrets."""

    kind: str
    """Such as `run_started`."""
    pipeline: str
    """The pipeline's name."""
    details: Mapping[str, object] = field(default_factory=dict)
    """What goes with the kind, such as `step`, `dataset` or `rows`."""
    plan: Any = field(default=None, repr=False, compare=False)
    """In a flow, the run's `etlrelay_flow.CheckedPlan`."""


class ConfigVersion(Protocol):
    """Handles `run` and `validate` for files of one `version`. Both raise CommandError."""

    def validate(self, request: Request, session: Session) -> None:
        """Find mistakes without touching data or the environment."""

    def run(self, request: Request, session: Session) -> None:
        """Run the pipeline."""


class Specs:
    """The hook specifications. An implementation may leave out arguments that it does not use."""

    @_hookspec
    def etlrelay_commands(self, app: typer.Typer) -> None:
        """Add commands to `app`. Their `typer.Context.obj` is the `Session`."""

    @_hookspec
    def etlrelay_config_version(self, version: int) -> ConfigVersion | None:
        """Return the handler for pipeline files that declare `version`, or None."""

    @_hookspec
    def etlrelay_event(self, event: Event) -> None:
        """Receive an event about a run's progress."""

    @_hookspec
    def etlrelay_pipeline_opener(self, name: str) -> Callable[[str], Document] | None:
        """Return a loader for a FILE argument that is no file, such as `module:Class`, or None."""

    @_hookspec
    def etlrelay_engines(self) -> Mapping[str, str] | None:
        """Add transformation engines: map each name to a `FrameEngine`, as `module:Class`."""

    @_hookspec
    def etlrelay_backends(self) -> Mapping[str, str] | None:
        """Add back ends: map each name to an `etlrelay_flow.backends.Backend`'s `module:Class`."""

    @_hookspec
    def etlrelay_plan_formats(self) -> Mapping[str, str] | None:
        """Add `plan --format` values: map each to a `module:function` from a plan to text."""

    @_hookspec
    def etlrelay_contract_formats(self) -> Mapping[str, str] | None:
        """Add contract formats: map each to a module with `read_contract` and `write_contracts`."""


class Hooks:
    """The installed hook plugins. A plugin that fails to load or raises does not stop the rest."""

    def __init__(self, offers: Iterable[Offer]) -> None:
        self._manager = pluggy.PluginManager("etlrelay")
        self._manager.add_hookspecs(Specs)
        self._offers: dict[str, Offer] = {}
        self.broken: dict[Offer, BrokenPluginError] = {}
        self.listeners: list[Callable[[Event], None]] = []
        """Those of the command itself, which get each event before the plugins."""
        for offer in sorted(offers, key=_core_and_ours_first):
            if offer.kind == "hooks":
                try:
                    self._register(offer)
                except BrokenPluginError as error:
                    self.broken[offer] = error

    def _register(self, offer: Offer) -> None:
        plugin, name = offer.load(), f"{offer.distribution}:{offer.name}"
        offer.require_version(getattr(plugin, "api_version", 1))
        try:
            self._manager.register(plugin, name)
        except Exception as error:
            self._manager.unregister(name=name)
            raise offer.broken(" ".join(str(error).split())) from error
        self._offers[name] = offer

    def call(self, hook: str, **arguments: object) -> list[Any]:
        """Call `hook` on each plugin, and collect the answers that are not None."""
        return [answer for _, call in self.each(hook) for answer in call(**arguments) or ()]

    def each(self, hook: str) -> Iterator[tuple[Offer, Callable[..., list[Any] | None]]]:
        """Yield each plugin that has `hook`, with a caller that returns None if it raises."""
        implementations = getattr(self._manager.hook, hook).get_hookimpls()
        for implementation in implementations:
            others = [other.plugin for other in implementations if other is not implementation]
            offer = self._offers[implementation.plugin_name]
            yield offer, partial(_guarded, self._manager.subset_hook_caller(hook, others), offer)

    def emit(self, event: Event) -> None:
        _log(event)
        for listener in self.listeners:
            listener(event)
        self.call("etlrelay_event", event=event)


def _log(event: Event) -> None:
    """With `--log-level info`, the events tell what a run is doing."""
    if _events.isEnabledFor(logging.INFO):
        details = {key: value for key, value in event.details.items() if key != "message"}
        plain = (f"{k}={v}" for k, v in details.items() if isinstance(v, str | int) and k != "run")
        fields = {"event": event.kind, "pipeline": event.pipeline, **details}
        words = " ".join([event.kind.replace("_", " "), *plain])
        _events.info("%s: %s", event.pipeline, words, extra={"fields": fields})


def _core_and_ours_first(offer: Offer) -> tuple[bool, bool]:
    """Sort first-party plugins first, so that no other plugin can take their command names."""
    return offer.distribution != "etlrelay-core", offer.distribution not in OURS


def _guarded(hook: pluggy.HookCaller, offer: Offer, **arguments: object) -> list[Any] | None:
    try:
        return list(hook(**arguments))
    except (Exception, SystemExit) as error:
        logger.warning("%s: %s raised %s", offer.distribution, hook.name, type(error).__name__)
        logger.debug("The hook's traceback", exc_info=True)
        return None
