"""Flows as classes."""

import asyncio
import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar, Unpack

from etlrelay.diagnostics import CommandError, no_such
from etlrelay.report import Request
from etlrelay.session import QuietSession
from etlrelay_flow.api import checking, state
from etlrelay_flow.reporting.checked_plan import CheckedPlan
from etlrelay_flow.typed.callbacks import Callback, FailureContext
from etlrelay_flow.typed.compiling import Compiler, Graph, names_of_members
from etlrelay_flow.typed.contract import DataContract
from etlrelay_flow.typed.document import FlowDocument
from etlrelay_flow.typed.ports import Extract, Load, Member, contract_in
from etlrelay_flow.typed.profile import Profile, as_texts
from etlrelay_flow.typed.results import RunResult, ValidationReport
from etlrelay_flow.typed.running import Call, RunOptions, raising, redacted
from etlrelay_flow.typed.source import Spot, annotations_of, kebab
from etlrelay_flow.typed.transformation import Transformation

F = TypeVar("F", bound=Callable[[FailureContext], object])


class Flow:
    """A graph whose attributes are Extracts, steps and Loads. It runs as its YAML would.

    `class F(Flow, name="nightly")` gives it a name other than that of its class. The other
    keywords are as at the top of a file.
    """

    _name: ClassVar[str]
    _graph: ClassVar[Graph]
    _settings: ClassVar[dict[str, Any]] = {}
    _annotations: ClassVar[dict[str, Any]] = {}
    _members: ClassVar[set[Member]] = set()
    _callbacks: ClassVar[list[Callback]] = []

    def __init_subclass__(
        cls,
        name: str | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        memory_limit: str | None = None,
        checkpoint_every: str | None = None,
        checkpoint_rows: int | None = None,
    ) -> None:
        cls._name, cls._callbacks = name or kebab(cls.__name__), []
        given: dict[str, Any] = {"params": params, "memory_limit": memory_limit}
        given |= {"checkpoint_every": checkpoint_every, "checkpoint_rows": checkpoint_rows}
        cls._settings = cls._settings | {key: one for key, one in given.items() if one is not None}
        names, contracts = names_of_members(cls, vars(Flow)), dict[str, type[DataContract] | None]()
        # A subclass may put another member in the place of one that its base's steps take.
        found = {key: getattr(cls, key) for key in names.values()}
        members = {key: value for key, value in found.items() if isinstance(value, Member)}
        cls._annotations, cls._members = annotations_of(cls), set(names)
        for base in reversed(cls.__mro__):
            annotations = base._annotations if issubclass(base, Flow) else annotations_of(base)
            for key, annotation in annotations.items():
                if isinstance(members.get(key), Extract | Load):
                    contracts[key] = contract_in(annotation, f"{cls.__name__}.{key}")
        start = Spot.of_caller()
        spot = Spot(start.file, start.first, start.first)
        compiler = Compiler(cls.__name__, names, members, spot)
        for key in members:
            compiler.add(key, contracts)
        cls._graph = compiler.graph

    @classmethod
    def validate(
        cls, profile: Profile | None = None, *, params: Mapping[str, Any] | None = None
    ) -> ValidationReport:
        """Find every mistake, as `etlrelay check` does. With no profile, bindings go unchecked."""
        session = QuietSession()
        try:
            checking.validate(request_for(cls, profile, params), session)
        except CommandError as error:
            return ValidationReport(redacted(session, error))
        return ValidationReport(redacted(session))

    @classmethod
    def plan(
        cls, profile: Profile | None = None, *, params: Mapping[str, Any] | None = None
    ) -> CheckedPlan:
        """The checked graph; FlowError if it has mistakes."""
        with raising() as session:
            return checking.checked_plan(request_for(cls, profile, params), session)

    @classmethod
    def run(
        cls,
        profile: Profile | None = None,
        *,
        raise_on_failure: bool = True,
        until_caught_up: bool = False,
        **options: Unpack[RunOptions],
    ) -> RunResult:
        """Check, run and publish; FlowError if that fails, unless `raise_on_failure` is false."""
        call = _call(cls, profile, options, ends=until_caught_up)
        return _ended(call.result(QuietSession()), raise_on_failure)

    @classmethod
    async def arun(
        cls,
        profile: Profile | None = None,
        *,
        raise_on_failure: bool = True,
        until_caught_up: bool = False,
        **options: Unpack[RunOptions],
    ) -> RunResult:
        """As `run`, on a thread. Cancelling stops it at its next batch, and waits for that."""
        session, call = QuietSession(), _call(cls, profile, options, ends=until_caught_up)

        def work() -> RunResult | None:
            with suppress(KeyboardInterrupt):  # It would end the event loop.
                return _ended(call.result(session), raise_on_failure)
            return None

        running = asyncio.ensure_future(asyncio.to_thread(work))
        try:
            result = await asyncio.shield(running)
        except asyncio.CancelledError:
            session.stopping.set()
            await asyncio.gather(running, return_exceptions=True)
            raise
        if result is None:
            raise asyncio.CancelledError
        return result

    @classmethod
    def adopt_state(cls, profile: Profile | None = None, *, sources: Sequence[str] = ()) -> None:
        """As `etlrelay state adopt`; FlowError if that fails."""
        with raising() as session:
            state.adopt(request_for(cls, profile), session, sources)

    @classmethod
    def reset_state(cls, profile: Profile | None = None, *, sources: Sequence[str] = ()) -> None:
        """As `etlrelay state reset`; FlowError if that fails."""
        with raising() as session:
            state.reset(request_for(cls, profile), session, sources)

    @classmethod
    def on_output_failure(cls, output: str | None = None) -> Callable[[F], F]:
        """Have the decorated function called after a run in which `output`, or any, has failed.

        An output is named as for `RunResult.output`, or by its asset.
        """
        known = list(cls._output_names())
        if output is not None and output not in known:
            raise ValueError(no_such("output", output, known, f"{cls.__name__} has no"))

        def register(function: F) -> F:
            if inspect.iscoroutinefunction(function):
                raise TypeError("a callback is a plain function, also under arun")
            cls._callbacks.append((output, function))
            return function

        return register

    @classmethod
    def write_contracts(
        cls, folder: str | os.PathLike[str], profile: Profile | None = None
    ) -> list[Path]:
        """Write its ODCS, DTCS and DPCS files, and give their paths."""
        return cls.plan(profile).write_contracts(folder)

    @classmethod
    def _output_names(cls) -> Iterator[str]:
        for step in (step for steps in cls._graph.flows.values() for step in steps):
            if "write" in step:
                yield from (step["id"], step["write"])
            elif isinstance(options := step.get("python"), Mapping):
                call: Any = options.get("call")
                typed = isinstance(call, type) and issubclass(call, Transformation)
                for name, output in call.outputs().items() if typed else ():
                    yield from (name, f"{step['id']}.{name}", output.identity)


def document_of(flow: type[Flow], profile: Profile | None) -> FlowDocument:
    """The flow as the document that the loader reads."""
    if names_of_members(flow, vars(Flow)).keys() != flow._members:
        raise TypeError(f"{flow.__name__} has changed; declare its steps in the class's body")
    graph, spot = flow._graph, flow._graph.spots[()]
    contracts = {name: model.__contract__ for name, model in graph.contracts.items()}
    data: dict[str, Any] = {"version": 2, "name": flow._name, **flow._settings}
    data |= {"contracts": contracts, "flows": graph.flows}
    base = Path((profile and profile.base_path) or "").resolve()
    callbacks = [call for cls in reversed(flow.__mro__) for call in vars(cls).get("_callbacks", ())]
    # Not the module's name, which is __main__ when its file is run.
    stem = Path(spot.file).stem if Path(spot.file).is_file() else flow.__module__
    key = f"{stem}:{flow.__name__}"
    parts = FlowDocument.parts(data, spot)
    return FlowDocument(*parts, graph.spots, base, key, graph.assets, profile, callbacks)


def request_for(
    flow: type[Flow], profile: Profile | None, params: Mapping[str, Any] | None = None
) -> Request:
    """The flow, as the command line would ask for it."""
    if profile is not None and not isinstance(profile, Profile):
        raise TypeError(f"profile must be a Profile, not {type(profile).__name__}")
    document = replace(document_of(flow, profile), params=params or {})
    return Request(document, profile.name if profile else None, as_texts(params))


def _call(flow: type[Flow], profile: Profile | None, options: RunOptions, *, ends: bool) -> Call:
    call = Call.of(request_for(flow, profile, options.get("params")), options)
    request, stand_ins = call.request, call.stand_ins
    assert isinstance(request.document, FlowDocument)
    document = replace(request.document, stood_in={*stand_ins.inputs, *stand_ins.captured})
    flows = {step.get("id"): name for name, steps in flow._graph.flows.items() for step in steps}
    only = [flows.get(name, name) for name in request.only]
    return replace(
        call, request=replace(request, document=document, only=only, until_caught_up=ends)
    )


def _ended(result: RunResult, raise_on_failure: bool) -> RunResult:
    if raise_on_failure:
        result.raise_for_errors()
    return result
