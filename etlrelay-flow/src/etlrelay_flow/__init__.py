"""Typed graphs, described in YAML version 2 or with the classes here."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "CheckedPlan",
    "Column",
    "DataContract",
    "Extract",
    "FailureContext",
    "Flow",
    "FlowError",
    "Input",
    "Load",
    "Merge",
    "Output",
    "OutputResult",
    "Profile",
    "RunOptions",
    "RunResult",
    "Step",
    "Transformation",
    "TransformationOutputs",
    "ValidationReport",
    "run",
]

if TYPE_CHECKING:
    from etlrelay_flow.reporting.checked_plan import CheckedPlan
    from etlrelay_flow.typed.callbacks import FailureContext
    from etlrelay_flow.typed.contract import DataContract
    from etlrelay_flow.typed.fields import Column
    from etlrelay_flow.typed.flow import Flow
    from etlrelay_flow.typed.ports import Extract, Input, Load, Merge, Output, Step
    from etlrelay_flow.typed.profile import Profile
    from etlrelay_flow.typed.results import FlowError, OutputResult, RunResult, ValidationReport
    from etlrelay_flow.typed.running import RunOptions, run
    from etlrelay_flow.typed.transformation import Transformation, TransformationOutputs
else:
    # Every command imports this package for its hooks, and `--help` should not load Arrow.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        homes = ["contract", "fields", "ports", "profile", "transformation", "results"]
        homes += ["running", "flow"]
        modules = (import_module(f"{__name__}.typed.{home}") for home in homes)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
