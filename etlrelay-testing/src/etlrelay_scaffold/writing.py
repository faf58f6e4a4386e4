"""The folder that `plugins new` writes: a small plugin that works, from `templates/`."""

import re
from importlib import resources
from pathlib import Path
from string import Template

from etlrelay.diagnostics import quoted
from etlrelay.installed import GROUPS, KNOWN, OURS, Offer
from etlrelay.plugins import API_VERSION

_NAME = re.compile(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*", re.ASCII)
_LONGEST_NAME = 40
_STEP_KEYS = ("read", "write", "from", "use", "id", "prefix", "max_rejected")
_NOT_TEXT_IN_YAML = ("true", "false", "null")

# Where each template goes. One in the variant's own folder is taken before the shared one.
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "example.yaml": "example.yaml",
    "people.csv": "people.csv",
    "events.jsonl": "events.jsonl",
    "component.py": "src/$package/__init__.py",
    "py.typed": "src/$package/py.typed",
    "test.py": "tests/test_$word.py",
}


def check_name(name: str, kind: str, offers: list[Offer]) -> None:
    """Raise ValueError unless a new plugin could be installed and used under `name`."""
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise ValueError(
            f"a name is up to {_LONGEST_NAME} small letters and digits, starting with a letter, "
            "with _ or - between words"
        )
    owners = KNOWN | {(offer.kind, offer.name): offer.distribution for offer in offers}
    if (kind, name) in owners:
        raise ValueError(f"{owners[kind, name]} has a {kind} {quoted(name)}; choose another name")
    distribution = f"etlrelay-{name}".replace("_", "-")
    taken = (*owners.values(), *OURS, "etlrelay-suite")
    if distribution in {owner.lower().replace("_", "-") for owner in taken}:
        raise ValueError(f"installing it would replace {distribution}; choose another name")
    if name in _NOT_TEXT_IN_YAML or (kind == "processor" and name in _STEP_KEYS):
        raise ValueError(f"{quoted(name)} has a meaning in a pipeline file; choose another name")


def write_plugin(name: str, variant: str, parent: Path) -> Path:
    """Write the plugin's folder and return its path; FileExistsError if it already exists."""
    word, kind = name.replace("-", "_"), variant.rpartition("-")[2]
    values = {
        "name": name,
        "word": word,
        "package": f"etlrelay_{word}",
        "Class": word.title().replace("_", "") + kind.title(),
        "kind": kind,
        "group": GROUPS[kind],
        "api_version": API_VERSION,
    }
    templates = resources.files("etlrelay_scaffold") / "templates"
    folder = parent / f"etlrelay-{name}"
    folder.mkdir()
    for template, path in _FILES.items():
        own, shared = templates / variant / f"{template}.in", templates / f"{template}.in"
        if not (own.is_file() or shared.is_file()):
            continue
        text = (own if own.is_file() else shared).read_text("utf-8")
        file = folder / Template(path).substitute(values)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(Template(text).substitute(values), "utf-8")
    return folder
