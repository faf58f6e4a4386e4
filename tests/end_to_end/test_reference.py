"""The generated pages are current, and the public surface holds."""

import ast

import pytest

from tests.reference import pages, stubs, surface


def test_the_reference_pages_are_current():
    stale = [file.name for file, text in pages.pages().items() if file.read_text() != text]
    assert stale == [], "run: nox -s docs"


def test_every_name_in_the_api_is_described():
    assert [line for line in pages.api() if line.endswith("|  |")] == []


def test_the_stubs_of_old_paths_are_current():
    written = {file: file.read_text() for file in stubs.FOLDER.rglob("*.pyi")}
    assert written == stubs.stubs(), "run: nox -s docs"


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


# These were once part of core, and are released with it.
FROM_CORE = ("etlrelay_arrow", "etlrelay_files", "etlrelay_scaffold", "etlrelay_testing")
SHARED_WITH_THOSE = {
    "etlrelay.core.Guesses",
    "etlrelay.core.TabularReader",
    "etlrelay.core.TabularWriter",
    "etlrelay.core.scanning.records_of",
    "etlrelay.installed.GROUPS",
    "etlrelay.installed.KNOWN",
    "etlrelay.installed.OURS",
    "etlrelay.installed.Offer",
    "etlrelay.plugins.discovery.absent",
    "etlrelay.plugins.discovery.reserved_options",
    "etlrelay.plugins.reference.descriptions",
    "etlrelay.storage.folders.EMPTY_PART",
    "etlrelay.storage.folders.MANIFEST",
    "etlrelay.v1.catalog_context.CatalogContext",
    "etlrelay_arrow.mixed.as_text_if_mixed",
}


def imported_from_our_others(package):
    used = set()
    for file in package.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                used |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Import):
                used |= {alias.name for alias in node.names}
    ours = {path for path in used if path.startswith("etlrelay")}
    return {path for path in ours if path.partition(".")[0] != package.name}


def test_our_plugins_use_only_the_plugin_api():
    public = {
        f"{path}.{name}" for path in surface.FOR_PLUGINS for name in surface.public_members(path)
    }
    used = set()
    for package in surface.ROOT.glob("etlrelay-*/src/etlrelay_*"):
        allowed = SHARED_WITH_THOSE if package.name in FROM_CORE else set()
        used |= imported_from_our_others(package) - allowed
    assert len(used) > 100
    assert used - public - set(surface.FOR_PLUGINS) == set()
