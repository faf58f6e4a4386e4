"""For back ends, which take a checked plan and have other processes move its rows."""

from etlrelay_flow.checking.backend import Backend, Mover, Spread
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.checking.extents import Extents
from etlrelay_flow.loading.compiled import CompiledFlow
from etlrelay_flow.loading.importing import forget_modules
from etlrelay_flow.loading.option_types import Duration
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.loading.project import Declaration
from etlrelay_flow.loading.projection import needed_columns
from etlrelay_flow.publishing.positions.refreshing import refreshing
from etlrelay_flow.publishing.publisher import Publisher
from etlrelay_flow.publishing.retrying.hashes import new_digest
from etlrelay_flow.running.checkpoints import Checkpoints
from etlrelay_flow.running.connecting import acknowledge, build, connect_feed, identify, open_feed
from etlrelay_flow.running.reading import Feed, Reading, require_min_rows
from etlrelay_flow.running.runner import Runner, Wiring
from etlrelay_flow.running.task import Task
from etlrelay_flow.running.writing import Write, write_request

__all__ = [
    "Backend",
    "Checker",
    "Checkpoints",
    "CompiledFlow",
    "Declaration",
    "Duration",
    "Extents",
    "Feed",
    "Loader",
    "Mover",
    "Publisher",
    "Reading",
    "Runner",
    "Spread",
    "Task",
    "Wiring",
    "Write",
    "acknowledge",
    "build",
    "connect_feed",
    "flow_context",
    "forget_modules",
    "identify",
    "needed_columns",
    "new_digest",
    "open_feed",
    "refreshing",
    "require_min_rows",
    "write_request",
]
