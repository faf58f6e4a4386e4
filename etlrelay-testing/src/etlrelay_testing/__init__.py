"""Conformance suites for pytest. A plugin's test class inherits the one for its kind.

Tests of an optional ability run if the component claims it, and are skipped otherwise.
"""

import pytest

# So that a failed assertion in a suite shows its values, as one in a test module does.
pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("formats", "processors", "sinks", "sources", "storage"))
)

from etlrelay_testing.formats import FormatSuite
from etlrelay_testing.implementations import assert_implementations_agree
from etlrelay_testing.leaks import assert_releases
from etlrelay_testing.processors import ProcessorSuite
from etlrelay_testing.rows import SAMPLE_TYPES, assert_same_rows, sample_rows
from etlrelay_testing.sinks import SinkSuite
from etlrelay_testing.sources import SourceSuite
from etlrelay_testing.storage import StorageSuite
from etlrelay_testing.suite import Suite

__all__ = [
    "SAMPLE_TYPES",
    "FormatSuite",
    "ProcessorSuite",
    "SinkSuite",
    "SourceSuite",
    "StorageSuite",
    "Suite",
    "assert_implementations_agree",
    "assert_releases",
    "assert_same_rows",
    "sample_rows",
]
