"""Options as pydantic models, with mistakes worded for someone who is editing YAML."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from etlrelay.columns import require_distinct
from etlrelay.diagnostics import Problem, no_such
from etlrelay.installed import distribution_of
from etlrelay.security.redaction import is_variable_name

if TYPE_CHECKING:
    from etlrelay.plugins.json_schema import Schemas

logger = logging.getLogger(__name__)

T = TypeVar("T")


class OptionsError(ValueError):
    """Invalid options. A validator may raise it to report several problems, with their paths."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        """Each mistake, with the path of its option."""
        super().__init__("; ".join(map(str, self.problems)))


class Options(BaseModel):
    """A block of options: unknown keys are errors and values are never coerced.

    The docstring under each field is its description in `etlrelay plugins show`.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, defer_build=True, hide_input_in_errors=True
    )
    """Pydantic's settings: strict, frozen, and with no unknown keys."""

    @classmethod
    def keys(cls) -> list[str]:
        """The option names, as they are written in YAML."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def parse(cls, config: object, context: object = None) -> Self:
        """Validate `config`, or raise OptionsError with every mistake in it."""
        try:
            return cls.model_validate(config, context=context)
        except ValidationError as error:
            raise OptionsError(_problems(error, cls.keys())) from None
        except Exception as error:
            raise _crash_error(error, cls) from error

    @classmethod
    def refine_schema(cls, schema: dict[str, Any], schemas: "Schemas") -> None:
        """Override it to add rules to the JSON Schema that the field types cannot express."""

    @model_validator(mode="wrap")
    @classmethod
    def _reword(cls, config: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        # Each nested model rewords its own errors, because only it knows which keys to suggest.
        try:
            return validate(dict(config) if isinstance(config, Mapping) else config)
        except ValidationError as error:
            raise OptionsError(_problems(error, cls.keys())) from None


def ask(model: type, work: Callable[[], T], wanted: type[T]) -> T:
    """Call plugin code. A crash or a wrong return type is an OptionsError naming the plugin."""
    try:
        answer = work()
    except OptionsError:
        raise
    except Exception as error:
        raise _crash_error(error, model) from error
    if not isinstance(answer, wanted):
        raise _plugin_error(
            model, f"returned {type(answer).__name__} in place of {wanted.__name__}"
        )
    return answer


def _crash_error(error: Exception, model: type) -> OptionsError:
    logger.debug("The plugin's traceback", exc_info=error)
    return _plugin_error(model, f"raised {type(error).__name__}; --log-level debug shows where")


def _plugin_error(model: type, fault: str) -> OptionsError:
    plugin = distribution_of(model.__module__)
    return OptionsError([Problem((), f"{model.__name__} of {plugin} {fault}")])


_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_EXPECTED = {
    "bool_type": "true or false",
    "dict_type": "a mapping",
    "mapping_type": "a mapping",
    "float_type": "a number",
    "int_type": "a whole number",
    "list_type": "a list",
    "model_type": "a mapping",
    "string_type": "text",
}


def _problems(error: ValidationError, keys: list[str]) -> Iterator[Problem]:
    for detail in error.errors():
        path, cause = detail["loc"], detail.get("ctx", {}).get("error")
        if isinstance(cause, OptionsError):
            yield from (problem.under(*path) for problem in cause.problems)
        elif detail["type"] in ("extra_forbidden", "invalid_key"):
            yield Problem(path, no_such("key", path[-1], keys), in_key=True)
        elif path[-1:] == ("[key]",):
            yield Problem((*path[:-2], str(path[-2])), f"this key {_reason(detail)}", in_key=True)
        else:
            yield Problem(path, str(cause) if cause else _reason(detail))


def _reason(detail: ErrorDetails) -> str:
    kind, value = detail["type"], detail["input"]
    if kind == "missing":
        return "is required but missing"
    if kind == "literal_error":
        return f"must be {detail['ctx']['expected']}".replace("'", '"')
    if kind == "too_short" and not value:
        return "must not be empty"
    if kind in _EXPECTED:
        return must_be(_EXPECTED[kind], value)
    return detail["msg"].replace("Input should", "must")


def must_be(expected: str, value: object) -> str:
    """Say that `value` has the wrong type, without quoting it: it may be a secret."""
    kinds = (
        (type(None), "empty"),
        (bool, "true or false"),
        (int | float, "a number"),
        (str, "text"),
        (date, "a date"),
        (Mapping, "a mapping"),
        (list, "a list"),
    )
    found = next((name for kind, name in kinds if isinstance(value, kind)), type(value).__name__)
    quote = expected == "text" and isinstance(value, int | float | date)
    return f"must be {expected}, but is {found}" + ("; put it in quotes" if quote else "")


def single_value(value: object) -> object:
    """A validator for options that take any scalar."""
    if isinstance(value, Mapping | list | tuple | set):
        raise ValueError(must_be("a single value", value))
    return value


def listed(value: object) -> object:
    """A validator that turns a single string into a list of one."""
    return [value] if isinstance(value, str) else value


def microseconds(duration: object) -> int:
    """A validator that converts a duration, such as `15m`, to microseconds."""
    if duration == 0:
        return 0
    if found := re.fullmatch(r"(\d{1,6}) ?(ms|s|m|h|d)", str(duration)):
        return int(found[1]) * _MILLISECONDS[found[2]] * 1000
    raise ValueError("must be a whole number and a unit (ms, s, m, h or d), such as 15m or 1d")


def _distinct(names: list[str]) -> list[str]:
    require_distinct(names, "the list", "name each once")
    return names


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


def _variable_name(name: str) -> str:
    if not is_variable_name(name):
        raise ValueError(
            "must be the name of an environment variable, such as DATABASE_URL, with no $; "
            "the secret itself belongs in that variable"
        )
    return name


Text = Annotated[str, AfterValidator(_not_blank)]
"""A string that is not empty or blank."""

VariableName = Annotated[Text, AfterValidator(_variable_name)]
"""The name of an environment variable. A secret given in its place is refused, and not repeated."""

Names = Annotated[
    list[str],
    BeforeValidator(listed, json_schema_input_type=str | list[str]),
    AfterValidator(_distinct),
]
"""A list of distinct column names. A single name may be written without the list."""
