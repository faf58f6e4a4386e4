"""The command `copy`: a flow of one read and one write, which keeps no state."""

import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import yaml

from etlrelay.diagnostics import plural
from etlrelay.documents import parse
from etlrelay.plugins import MAIN, Setting
from etlrelay.report import Report
from etlrelay.session import Session
from etlrelay_flow.checking.checker import Checker
from etlrelay_flow.commands.sampling import file_dataset
from etlrelay_flow.findings import Findings, Place
from etlrelay_flow.loading.pipeline import flow_context
from etlrelay_flow.plan import READ, WRITE, Edge, Node, Plan
from etlrelay_flow.publishing.store import Store
from etlrelay_flow.running.run import Run


def copy(source: str, destination: str, options: Mapping[str, str], session: Session) -> None:
    """Convert `source` into `destination`, which stays as it was if anything fails."""
    report = Report()
    with flow_context(session) as context, tempfile.TemporaryDirectory() as state:
        parsed = {key: _value(text) for key, text in options.items()}
        given = file_dataset(source, "source", context, session, parsed)
        made = file_dataset(destination, "sink", context, session)
        nodes = (
            Node("source", READ, "copy", Place(), dataset=given, consumed=frozenset({MAIN})),
            Node("sink", WRITE, "copy", Place(), {MAIN: Edge("source")}, made),
        )
        plan = Plan("copy", source, None, nodes, {}, {}, Setting.memory_limit)
        store = Store.of_file("copy", None, state)
        Run(Checker(plan, Setting(), Findings()), context, store, session, report).execute()
    rows = report.datasets[made.id]["rows_written"]
    session.say(f"{plural(rows, 'row')} copied to {destination}")


def _value(text: str) -> Any:
    """A number, a list or a mapping as in YAML; anything else, such as a lone comma, as it is."""
    if re.fullmatch(r"\d+|true|false|\[.*\]|\{.*\}", text):
        with suppress(yaml.YAMLError):
            return parse(text, modern=True)[0]
    return text.replace("\\t", "\t")
