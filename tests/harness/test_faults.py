"""The children that meet faults."""

from tests.support.commands import ROOT, run_python


def test_what_they_share_can_be_imported():
    """A fork server ignores an ImportError, and each child would then take a second longer."""
    code = f"import sys; sys.path.append({str(ROOT)!r}); import tests.support.warmed; print('ok')"
    assert run_python(code) == "ok"
