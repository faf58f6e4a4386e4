"""The tests leave the checkout as it was."""

from pathlib import Path

import pytest

from tests.support.commands import ROOT, run_pytest

WRITES = """
    from pathlib import Path
    from hypothesis import given, strategies

    @given(strategies.text())
    def test_writes(text):
        root = Path(__file__).parent
        Path("relative").touch()
        for name in (".mypy_cache", ".nox", "dist"):
            (root / name).mkdir(exist_ok=True)
"""
STRAYS = """
    def test_strays():
        root = Path(__file__).parent
        (root / "new").mkdir()
        (root / "rewritten").write_text("same")
        (root / "removed").unlink()
"""


def test_a_test_that_asks_for_no_folder_is_outside_the_checkout():
    assert (ROOT in (Path.cwd(), *Path.cwd().parents), list(Path().iterdir())) == (False, [])


@pytest.mark.slow
def test_relative_paths_hypothesis_and_caches_do_not_count():
    result = run_pytest(WRITES, "-p", "tests.support.checkout")
    assert result.status == 0, result.out


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["0", "1"])
def test_any_other_change_fails_the_session(workers):
    for name in ("rewritten", "removed"):
        Path(name).write_text("same")
    result = run_pytest(WRITES + STRAYS, "-p", "tests.support.checkout", "-n", workers)
    assert (result.status, "2 passed" in result.out) == (1, True), result.out
    assert "=\nnew\nremoved\nrewritten\n" in result.out.partition("the checkout changed")[2]
