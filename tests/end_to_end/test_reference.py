"""The generated pages are current, and the public surface holds."""

import ast

import pytest

from tests.reference import pages, surface


def test_the_reference_pages_are_current():
    stale = [file.name for file, text in pages.pages().items() if file.read_text() != text]
    assert stale == [], "run: nox -s docs"


def test_nothing_that_was_released_is_broken():
    assert surface.breaks(surface.RELEASED.read_text(), surface.outline()) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def route(given, passed, violations)", "def routed(given, passed, violations)"),
        ("def route(given, passed, violations)", "def route(given, violations, passed)"),
        ("def route(given, passed, violations)", "def route(given, passed, violations, more)"),
        ("def traits(self, context)", "def traits(self)"),
        ("table_name, *, schema=None", "table_name, *, schema='public'"),
        ("# etlrelay.spool", "# etlrelay.spooling"),
    ],
)
def test_a_break_would_be_found(old, new):
    outline = surface.outline()
    assert surface.breaks(outline, outline.replace(old, new))


def test_our_plugins_use_only_the_plugin_api():
    used = set()
    for file in surface.ROOT.glob("etlrelay-*/src/etlrelay_*/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                used |= {f"{node.module}.{one.name}" for one in node.names}
            elif isinstance(node, ast.Import):
                used |= {one.name for one in node.names}
    public = {
        f"{path}.{name}" for path in surface.FOR_PLUGINS for name in surface.public_members(path)
    }
    from_core = {one for one in used if one.startswith("etlrelay.")}
    assert len(from_core) > 100
    assert from_core - public - set(surface.FOR_PLUGINS) == set()
