"""Development tasks. `nox -l` lists them; plain `nox` runs all but the benchmarks and docs."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["lint", "types", "tests", "build"]

ROOT = Path(__file__).parent
PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
DISTRIBUTIONS = sorted(path.parent for path in ROOT.glob("etlrelay-*/pyproject.toml"))
KINDS = (
    "source",
    "incremental-source",
    "sink",
    "transactional-sink",
    "processor",
    "storage",
    "format",
)


def install_checkout(session: nox.Session, *groups: str) -> None:
    """Install every distribution as editable, with some dependency groups."""
    editable = [argument for path in DISTRIBUTIONS for argument in ("-e", str(path))]
    session.install(*editable, *nox.project.dependency_groups(PROJECT, *groups))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests on every core. Arguments after -- go to pytest, such as -m "not slow"."""
    install_checkout(session, "test")
    # The tests start many processes, each of which would otherwise compile its imports again.
    session.run("pytest", "-n", "auto", *session.posargs, env={"PYTHONDONTWRITEBYTECODE": None})


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, and what may import what."""
    install_checkout(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    """Check the source with strict mypy."""
    install_checkout(session, "types")
    session.run("mypy", *(str(path / "src") for path in DISTRIBUTIONS))
    # What users write has to pass too.
    session.run("mypy", *map(str, ROOT.glob("docs/examples/*/*.py")))


@nox.session
def build(session: nox.Session) -> None:
    """Build every wheel into dist/, then install them outside the checkout and use them."""
    dist = ROOT / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    session.install("build", "hatchling")
    for project in (*DISTRIBUTIONS, ROOT):
        command = ("python", "-m", "build", "--wheel", "--no-isolation", "--outdir", dist)
        session.run(*command, project, silent=True)
    with tempfile.TemporaryDirectory() as scratch, session.chdir(scratch):
        try_wheels(session, dist)


def try_wheels(session: nox.Session, dist: Path) -> None:
    """With plain pip in a new environment: core alone, then one plugin, then everything."""
    session.run("python", "-m", "venv", "clean")
    scripts = Path("clean", "Scripts" if os.name == "nt" else "bin").absolute()

    def run(program: str, *arguments: str) -> str:
        command, caching = (scripts / program, *arguments), {"PYTHONDONTWRITEBYTECODE": None}
        return str(session.run(*command, env=caching, external=True, silent=True))

    def install(*arguments: str) -> None:
        run("pip", "install", "--no-compile", *arguments)  # Most modules are never imported.

    def sources() -> list[str]:
        listed = json.loads(run("etlrelay", "plugins", "list", "--json"))
        if broken := [row for row in listed if row["status"] != "ok"]:
            session.error(f"broken plugins: {broken}")
        return [row["name"] for row in listed if row["kind"] == "source"]

    install("--find-links", str(dist), "etlrelay-core")
    if sources() != ["file"] or "sqlalchemy" in run("pip", "list").lower():
        session.error("core does not stand alone")
    install("--find-links", str(dist), "etlrelay-sql")
    if sources() != ["file", "sql"]:
        session.error("installing etlrelay-sql did not add the source sql")
    install(*map(str, dist.glob("*.whl")))
    sources()
    shutil.copytree(ROOT / "docs" / "examples", "docs/examples")
    for example in re.findall(
        r"etlrelay run (docs/\S+/pipeline.yaml)", (ROOT / "README.md").read_text()
    ):
        session.log(run("etlrelay", "run", example))

    # With ETLRelay installed, this is all that an author does.
    install("hatchling", "mypy", "pytest")
    for kind in KINDS:
        run("etlrelay", "plugins", "new", f"my-{kind}", "--kind", kind)
    install("--no-build-isolation", *(f"./etlrelay-my-{kind}" for kind in KINDS))
    if "my-source" not in sources():
        session.error("installing a new plugin did not add it")
    schema, cache = run("etlrelay", "schema"), Path("mypy-cache").absolute()
    for kind in KINDS:
        if f'"my-{kind}"' not in schema:
            session.error(f"the schema does not know my-{kind}")
        with session.chdir(f"etlrelay-my-{kind}"):
            run("mypy", "--cache-dir", str(cache))
            session.log(run("pytest", "-q").splitlines()[-1])
            run("etlrelay", "check", "example.yaml")
            run("etlrelay", "run", "example.yaml")


@nox.session
def docs(session: nox.Session) -> None:
    """Generate docs/reference and the stubs. With -- --release, also record the public names."""
    install_checkout(session, "test")
    session.run("python", "-m", "tests.reference", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Time ETLRelay beside its peers. For the options: nox -s bench -- --help"""
    # Every tool gets an environment of its own: pyarrow starts slower where pandas is installed.
    session.install("uv", *nox.project.dependency_groups(PROJECT, "bench"))
    session.run("python", "-m", "tests.benchmarks", *session.posargs)
