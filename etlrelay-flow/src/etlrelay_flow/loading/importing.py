"""Finding the Python object that `module:Name` names."""

import importlib
import logging
import re
import sys
import traceback
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from etlrelay.diagnostics import no_such, quoted

logger = logging.getLogger(__name__)

REFERENCE = re.compile(r"((?!\d)\w+(?:\.(?!\d)\w+)*):((?!\d)\w+)")

_imported: dict[str, Path] = {}
"""The folder of each module that was found beside a pipeline."""


class ImportProblemError(ValueError):
    """The module cannot be imported, or has no such object."""


def import_object(reference: object, folder: Path) -> Any:
    """Import the module, from `folder` if it is there, and give the object."""
    if not isinstance(reference, str) or not (parts := REFERENCE.fullmatch(reference)):
        raise ImportProblemError("write it as module:Name, with no .py and dots for folders")
    module = _import(parts[1], folder.resolve())
    if not hasattr(module, parts[2]):
        names = [name for name in vars(module) if name[0] != "_"]
        raise ImportProblemError(no_such("name", parts[2], names, f"{parts[1]} has no"))
    return getattr(module, parts[2])


def forget_modules(folder: Path) -> None:
    """Unload the modules that came from `folder`, so that the next import reads them again."""
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        if top != "__main__" and file.startswith((f"{folder / top}.py", f"{folder / top}/")):
            del sys.modules[name]


def _import(name: str, folder: Path) -> Any:
    # Two pipelines in one process may each have a module of the same name.
    for other in [module for module, home in _imported.items() if home != folder]:
        sys.modules.pop(other, None)
        if str(home := _imported.pop(other)) in sys.path[-1:]:
            sys.path.remove(str(home))
    importlib.invalidate_caches()
    top = name.partition(".")[0]
    beside = PathFinder.find_spec(top, [str(folder)])
    if beside and beside.origin and top in sys.modules:
        loaded = getattr(sys.modules[top], "__file__", None)
        if loaded is None or Path(loaded).resolve() != Path(beside.origin).resolve():
            raise ImportProblemError(f'another module is called "{top}" already; rename yours')
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        logger.debug("The import's traceback", exc_info=error)
        raise ImportProblemError(_failure(name, error, folder)) from error
    finally:
        sys.path.remove(str(folder))
        for module in set(sys.modules) - before:
            first = folder / module.partition(".")[0]
            if first.is_dir() or first.with_suffix(".py").is_file():
                _imported[module] = folder
        if beside and str(folder) not in sys.path:
            sys.path.append(str(folder))  # For the imports that are inside its functions.


def _failure(name: str, error: BaseException, folder: Path) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
        near = [path.stem for path in folder.glob("*.py")]
        return no_such("module", name, near, "no") if near else f"no module {quoted(name)}"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).is_relative_to(folder)]
    own = [summary for summary in own if "site-packages" not in summary.filename]
    where = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
    return f"importing {name} raised {type(error).__name__}{where}: {error}"
