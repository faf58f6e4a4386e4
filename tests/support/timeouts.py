"""A pytest plugin that ends the hung tests which pytest-timeout alone would not.

That raises an exception in the test, so that the fixtures still stop their servers. But native code
may never see it, a `finally` may hang too, and hypothesis answers it by running the test again. So
a test that is still running a little later has its whole process ended, which xdist replaces.
"""

import faulthandler
import multiprocessing
import os
import sys

import pytest
from pytest_timeout import is_debugging

_STDERR = pytest.StashKey[int]()
_SECONDS = pytest.StashKey[float]()


def pytest_addoption(parser):
    parser.addini("slow_timeout", "The timeout of a test that is marked slow, in seconds")


def pytest_configure(config):
    config.stash[_STDERR] = stderr = os.dup(sys.__stderr__.fileno())  # It is not captured now.
    config.add_cleanup(lambda: os.close(stderr))


def pytest_collection_modifyitems(config, items):
    if config.getoption("timeout") is None:
        for item in items:
            if item.get_closest_marker("slow") and not item.get_closest_marker("timeout"):
                item.add_marker(pytest.mark.timeout(float(config.getini("slow_timeout"))))


@pytest.hookimpl(tryfirst=True)
def pytest_timeout_set_timer(item, settings):
    item.stash[_SECONDS] = settings.timeout + max(2, settings.timeout / 5)
    _exit_if_stuck(item)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    _exit_if_stuck(item)  # A failure has cancelled every timer.


def pytest_runtest_logfinish():
    faulthandler.cancel_dump_traceback_later()


@pytest.hookimpl(trylast=True)  # After the fixtures have stopped theirs.
def pytest_sessionfinish():
    for child in multiprocessing.active_children():  # Python would wait for them as it exits.
        child.kill()


def _exit_if_stuck(item):
    if _SECONDS in item.stash and not is_debugging():
        stderr = item.config.stash[_STDERR]
        faulthandler.dump_traceback_later(item.stash[_SECONDS], exit=True, file=stderr)
