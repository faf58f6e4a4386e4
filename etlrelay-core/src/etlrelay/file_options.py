"""The options that the file source and the file sink share."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field, ValidationInfo, field_validator

from etlrelay.diagnostics import Problem, quoted
from etlrelay.installed import PluginError
from etlrelay.plugins import Component, Context, Format, OptionsError, Text


class FileOptions(Component):
    """A file, its format and its storage."""

    uses: ClassVar[Literal["reader", "writer"]]

    path: Text
    """The file, relative to the storage's base."""
    format: Text
    """A format that `etlrelay plugins list` shows, such as csv or parquet."""
    options: Mapping[str, Any] = Field(default_factory=dict, validate_default=True)
    """The format's own options: see `etlrelay plugins show FORMAT`."""
    storage: Mapping[str, Any]
    """Where the file is kept, such as `{type: local}`."""

    @field_validator("format")
    @classmethod
    def _check_format(cls, name: str, info: ValidationInfo) -> str:
        try:
            model = _context(info).plugins.format(name)
        except PluginError as error:
            raise OptionsError([Problem((), str(error), error.code)]) from error
        if not hasattr(model, cls.uses):
            raise ValueError(f"the format {quoted(name)} has no {cls.uses}")
        return name

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: Mapping[str, Any], info: ValidationInfo) -> Mapping[str, Any]:
        if "format" not in info.data:
            return options
        model = _context(info).plugins.format(info.data["format"])
        reads = cls.uses == "reader"
        idle, other = (model.writing_only, "writing") if reads else (model.reading_only, "reading")
        problems = [
            Problem((key,), f"applies only to {other}; remove it", in_key=True)
            for key in options
            if key in idle
        ]
        try:
            model.parse(options, info.context)
        except OptionsError as error:
            problems += error.problems
        if problems:
            raise OptionsError(problems)
        return options

    @field_validator("storage")
    @classmethod
    def _check_storage(cls, storage: Mapping[str, Any], info: ValidationInfo) -> Mapping[str, Any]:
        _context(info).parse("storage", storage)
        return storage

    def build_format(self, context: Context) -> Format:
        """The format, with its options."""
        return context.plugins.format(self.format).parse(self.options, context)

    def build_storage(self, context: Context) -> Any:
        """The file system."""
        return context.parse("storage", self.storage).build(context)


def _context(info: ValidationInfo) -> Context:
    assert isinstance(info.context, Context)
    return info.context
