"""`plugins new`. `nox -s build` also installs and type-checks each kind with the real pip."""

import subprocess
from pathlib import Path

import pytest

from etlrelay_scaffold import Kind


def shell(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.usefixtures("pip")
@pytest.mark.parametrize("kind", [kind.value for kind in Kind])
def test_a_new_plugin_installs_passes_its_tests_and_runs(cli, kind):
    assert cli("plugins", "new", "my-own", "--kind", kind).status == 0
    shell("pip install ./etlrelay-my-own")
    assert " passed" in shell("cd etlrelay-my-own && pytest -q")
    shell("etlrelay run etlrelay-my-own/example.yaml")
    [output] = Path("etlrelay-my-own/out").glob("[!.]*")
    assert b"grace" in output.read_bytes().lower()


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("../x", "sink", "small letters"),
        ("Shout", "sink", "small letters"),
        ("tsv", "format", "etlrelay-csv has a format"),
        ("flow", "sink", "would replace etlrelay-flow"),
        ("write", "processor", "has a meaning"),
    ],
)
def test_a_name_that_cannot_work_is_refused(cli, folder, name, kind, message):
    result = cli("plugins", "new", name, "--kind", kind)
    assert (result.status, message in result.err, list(folder.iterdir())) == (2, True, [])


def test_a_folder_that_exists_is_left_alone(cli):
    Path("etlrelay-x").mkdir()
    result = cli("plugins", "new", "x", "--kind", "sink")
    assert (result.status, "exists" in result.err, list(Path("etlrelay-x").iterdir())) == (
        4,
        True,
        [],
    )
