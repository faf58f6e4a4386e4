"""A pytest plugin that keeps the tests from writing into the checkout."""

import os
import tempfile
from contextlib import chdir
from fnmatch import fnmatch
from pathlib import Path

import pytest
from hypothesis.configuration import set_hypothesis_home_dir

# What git, Python, the linters and the build write, perhaps while the tests run.
IGNORED = ("__pycache__", ".*_cache", ".coverage*", ".git", ".nox", ".venv", "dist")
_BEFORE = pytest.StashKey[dict]()
_CHANGED = pytest.StashKey[list]()


def snapshot(root):
    """Every file under `root` with its size and time, and every folder."""
    found = {}
    for parent, folders, files in os.walk(root):
        for names in (folders, files):
            names[:] = [name for name in names if not any(fnmatch(name, p) for p in IGNORED)]
        found |= {Path(parent, name): "folder" for name in folders}
        for name in files:
            status = Path(parent, name).lstat()
            found[Path(parent, name)] = status.st_size, status.st_mtime_ns
    return found


def pytest_configure(config):
    storage = tempfile.TemporaryDirectory(prefix="etlrelay-hypothesis-")
    config.add_cleanup(storage.cleanup)
    set_hypothesis_home_dir(storage.name)
    if not hasattr(config, "workerinput"):  # With xdist, only the controlling process looks.
        config.stash[_BEFORE] = snapshot(config.rootpath)


@pytest.hookimpl(tryfirst=True)  # Before pytest writes any report that was asked for.
def pytest_sessionfinish(session):
    stash, root = session.config.stash, session.config.rootpath
    if _BEFORE in stash:
        differences = stash[_BEFORE].items() ^ snapshot(root).items()
        stash[_CHANGED] = sorted({str(path.relative_to(root)) for path, _ in differences})
        if differences and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if changed := config.stash.get(_CHANGED, []):
        terminalreporter.section("FAILED: the checkout changed while the tests ran", red=True)
        terminalreporter.line("\n".join(changed))


@pytest.fixture(scope="session", autouse=True)
def _session_directory(tmp_path_factory):
    """The working directory of the fixtures that outlive a test, and of their servers."""
    with chdir(tmp_path_factory.mktemp("session")):
        yield


@pytest.fixture(autouse=True)
def _test_directory():
    with tempfile.TemporaryDirectory(prefix="etlrelay-") as directory, chdir(directory):
        yield
