"""A hung test fails, and the others still run."""

import re
from pathlib import Path

import pytest

from tests.support.commands import run_pytest

HANGS = """
    import multiprocessing, signal, time
    import pytest

    @pytest.fixture
    def stuck_afterwards():
        yield
        time.sleep(600)

    def test_deaf_to_signals():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        time.sleep(600)

    def test_stuck_after_a_failure(stuck_afterwards):
        assert False

    def test_waiting_for_a_child():
        child = multiprocessing.get_context("spawn").Process(target=time.sleep, args=[600])
        child.start()
        child.join()

    @pytest.mark.slow
    def test_a_slow_one_has_longer():
        time.sleep(1.5)
"""


@pytest.mark.slow
def test_hung_tests_are_ended_under_xdist():
    Path("pytest.ini").write_text("[pytest]\ntimeout = 1\nslow_timeout = 100\nmarkers = slow")
    result = run_pytest(HANGS, "-p", "tests.support.timeouts", "-n", "1", "--dist", "worksteal")
    assert set(re.findall(r"^FAILED \S+::(\w+)", result.out, re.MULTILINE)) == {
        "test_deaf_to_signals",
        "test_stuck_after_a_failure",
        "test_waiting_for_a_child",
    }, result.out
    assert (result.status, "1 passed" in result.out) == (1, True)
    assert "in test_deaf_to_signals" in result.err
