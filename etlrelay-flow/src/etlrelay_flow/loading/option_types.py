"""Types of options that steps, jobs and back ends share."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import AfterValidator, BeforeValidator

from etlrelay.diagnostics import no_such
from etlrelay.plugins import microseconds


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(no_such("time zone", name, sorted(available_timezones()))) from None
    return name


Zone = Annotated[str, AfterValidator(_zone)]
Duration = Annotated[int, BeforeValidator(microseconds, json_schema_input_type=str | Literal[0])]
"""An option such as `15m`, in microseconds."""
