"""The public Python surface, read from the source with griffe."""

import functools
import re
import tomllib
from pathlib import Path

import griffe

from etlrelay import moved

ROOT = Path(__file__).parents[2]
RELEASED = Path(__file__).with_name("released.txt")
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["etlrelay"]
FOR_PLUGINS, FROM_1_0 = SETTINGS["plugin-modules"], SETTINGS["version-1-modules"]


@functools.cache
def packages():
    loader = griffe.GriffeLoader(search_paths=sorted(ROOT.glob("etlrelay-*/src")))
    for package in sorted(ROOT.glob("etlrelay-*/src/*/py.typed")):
        loader.load(package.parent.name, try_relative_path=False)
    return loader.modules_collection


def public_members(path):
    """What the module's `__all__` lists, or with none, what it defines."""
    path = moved.MODULES.get(path, path)
    elsewhere = moved.NAMES.get(path, {})
    found = {name: public_members(home)[name] for name, home in elsewhere.items()}
    if path in moved.NAMES and path not in moved.STILL_HERE:
        return found
    module = packages()[path]
    own = (name for name, one in module.members.items() if not one.is_alias and not one.is_module)
    names = module.exports or [name for name in own if name[0] != "_" and name != "logger"]
    found |= {str(name): module.members[str(name)] for name in names if name not in found}
    return {name: one.final_target if one.is_alias else one for name, one in found.items()}


def class_members(cls, *, inherited=True):
    members = cls.all_members if inherited else cls.members
    public = {name: one for name, one in members.items() if name[0] != "_" or name == "__init__"}
    return {name: one.final_target if one.is_alias else one for name, one in public.items()}


def signature(function, *, typed=False):
    """Its parameters, with their annotations if `typed`."""
    parts, kinds = [], griffe.ParameterKind
    for one in function.parameters:
        if one.kind is kinds.keyword_only and not any(part[0] == "*" for part in parts):
            parts.append("*")
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(one.kind, "")
        default = "" if stars or one.default is None else f"={one.default}"
        if typed and one.annotation:
            default = f": {one.annotation}{default.replace('=', ' = ', 1)}"
        parts.append(f"{stars}{one.name}{default}")
    return f"({', '.join(parts)})"


def outline():
    """Every public module as a stub, with imported and inherited members written out."""
    sections = []
    for path in sorted({*FOR_PLUGINS, *FROM_1_0, *moved.MODULES, *moved.NAMES}):
        members = sorted(public_members(path).items())
        sections.append("\n".join([f"# {path}", *(line for m in members for line in _stub(*m))]))
    return "\n\n".join(sections) + "\n"


def _stub(name, member):
    if member.is_function:
        yield f"def {name}{signature(member)}: ..."
    elif member.is_class:
        # Callers catch an exception by its bases, so those are part of it.
        bases = ", ".join(map(str, member.bases)) if name.endswith("Error") else ""
        yield f"class {name}({bases}):" if bases else f"class {name}:"
        inner = [f"    {line}" for m in sorted(class_members(member).items()) for line in _stub(*m)]
        yield from inner or ["    ..."]
    else:
        yield f"{name}: object"


def breaks(old, new):
    """What a program written against the outline `old` could trip over in `new`."""
    before, after = _modules(old), _modules(new)
    found = [f"{path}: the module was removed" for path in before if path not in after]
    for path in before.keys() & after.keys():
        changes = griffe.find_breaking_changes(before[path], after[path])
        found += [f"{path}: {one.obj.path}: {one.kind.value}" for one in changes]
    return sorted(found)


def _modules(text):
    _, *parts = re.split(r"^# (\S+)\n", text, flags=re.MULTILINE)
    return {
        path: griffe.visit(path.rpartition(".")[2], Path("stub.py"), code)
        for path, code in zip(parts[::2], parts[1::2], strict=True)
    }
