"""Back ends: plugins that take a checked plan, and have other processes move its rows."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from etlrelay.plugins import Identity, Options, OptionsError, PluginError, split_type
from etlrelay.session import Session
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.loading.pipeline import Loader
from etlrelay_flow.plan import Dataset, Plan

if TYPE_CHECKING:
    from etlrelay_flow.running.checkpoints import Checkpoints
    from etlrelay_flow.running.reading import Reading
    from etlrelay_flow.running.task import Task

T = TypeVar("T")


class Mover(Protocol):
    """A back end during one run. Recovery, staging and publication stay with the run."""

    name: str
    """That of its back end."""

    def identify(self, dataset: Dataset) -> Identity | None:
        """Ask a source for its identity."""

    def connect(self, positions: Mapping[str, Any]) -> Mapping[str, "Reading"]:
        """Ask the sources for their columns, and pass those to the checker."""

    def move(
        self, checkpoints: "Checkpoints", tasks: Mapping[str, "Task"], tell: Callable[..., None]
    ) -> None:
        """Get every output staged, and put the counts in `tasks` and in the readings."""


class Spread(Protocol):
    """A back end during a run of many tables, each of which runs whole on one worker."""

    capacity: int
    """How many tables its workers can take at a time."""

    def call(self, job: Callable[[Loader, Session], T]) -> T:
        """Have a worker load the pipeline and do `job`. Several threads may call it at once."""


class Backend(Options):
    """A back end, as the model of its options. The hook `etlrelay_backends` registers one."""

    def check(self, plan: Plan, findings: Findings) -> None:
        """Add a finding for each part of the plan that this back end cannot run."""

    def places(self, checker: Checker) -> Mapping[str, str]:
        """Where each step runs, by step id, in words that follow "runs"."""
        raise NotImplementedError

    def start(
        self, loader: Loader, checker: Checker, session: Session
    ) -> AbstractContextManager[Mover]:
        """Get ready for a run; CommandError if its workers lack anything."""
        raise NotImplementedError

    def spread(self, loader: Loader, session: Session) -> AbstractContextManager[Spread]:
        """Get ready for a run of many tables."""
        raise ValueError("this back end cannot run a dataset with tables; use --backend local")


def choose_backend(loader: Loader) -> Backend | None:
    """The back end that the flags name, or else the profile. None for `local` or a mistake."""
    declared, flags = loader.project.backend, loader.request.backend
    place = declared.place if declared and not flags else Place()
    config = declared.value if declared else {}
    config = {"type": config} if isinstance(config, str) else config or {"type": "local"}
    if isinstance(config, Mapping):
        same = flags.get("type") in (None, config.get("type"))
        config = {**config, **flags} if same else flags
    try:
        name, options = split_type(config)
        if name != "local":
            model: type[Backend] = loader.context.plugins.provided("backend", name)
            return model.parse(options, loader.context)
        for key in options:
            loader.findings.add(place, f"{key}: the local back end has none; give --backend dask")
    except OptionsError as error:
        for problem in error.problems:
            loader.findings.problem(place, problem)
    except PluginError as error:
        loader.findings.add(place, str(error), "missing-plugin")
    return None
