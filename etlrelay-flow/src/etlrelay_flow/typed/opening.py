"""`module:FlowClass` on the command line."""

import sys
from dataclasses import replace
from pathlib import Path

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, no_such
from etlrelay.report import Request
from etlrelay_flow.loading.importing import ImportProblemError, import_object
from etlrelay_flow.loading.project import PROJECT_FILE, project_folder
from etlrelay_flow.typed.document import FlowDocument
from etlrelay_flow.typed.flow import Flow, document_of
from etlrelay_flow.typed.profile import Profile


def open_flow(reference: str) -> FlowDocument:
    """The class, looked up in the working directory first."""
    found = _import(reference)
    if not (isinstance(found, type) and issubclass(found, Flow) and found is not Flow):
        raise _refusal("this is not a subclass of etlrelay_flow.Flow", reference)
    return replace(document_of(found, None), module=reference.partition(":")[0])


def with_profile(request: Request, document: FlowDocument) -> Request:
    """Find `--profile`: `module:name`, or a Profile in the flow's module; by default its only one.

    Any other name is left to the project file.
    """
    wanted, values = request.profile, vars(sys.modules[str(document.module)]).values()
    profiles = {one.name: one for one in values if isinstance(one, Profile)}
    if wanted is not None and ":" in wanted:
        if not isinstance(chosen := _import(wanted), Profile):
            raise _refusal("this is not an etlrelay_flow.Profile", wanted)
    elif wanted is None and len(profiles) == 1:
        [chosen] = profiles.values()
    elif wanted in profiles:
        chosen = profiles[str(wanted)]
    elif wanted is None or (project_folder(Path()) / PROJECT_FILE).is_file():
        return request
    else:
        message = no_such("profile", wanted, profiles, f"{document.module} has no")
        raise _refusal(f"{message}; one in another module is given as module:name", document.file)
    base = Path(chosen.base_path or "").resolve()
    bound = replace(document, profile=chosen, base=base, module=None)
    return replace(request, document=bound, profile=chosen.name)


def _import(reference: str) -> object:
    try:
        return import_object(reference, Path())
    except ImportProblemError as error:
        raise _refusal(str(error), reference) from error


def _refusal(message: str, file: str) -> CommandError:
    return CommandError(ExitStatus.CONFIGURATION, Diagnostic(message, "unknown-name", file=file))
