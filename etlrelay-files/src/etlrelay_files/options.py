"""The options that the file source and the file sink share."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field, ValidationInfo, field_validator

from etlrelay.diagnostics import Problem, quoted
from etlrelay.plugins import (
    Component,
    Context,
    OptionsError,
    PluginError,
    Text,
    context_of,
    split_type,
)
from etlrelay.plugins.discovery import absent
from etlrelay.security import PathValidationError
from etlrelay.storage import StagingFileSystem
from etlrelay.v1.catalog_context import CatalogContext
from etlrelay_files.compression import split_codec

if TYPE_CHECKING:
    from etlrelay.plugins.json_schema import Schemas


def _case_insensitive_pattern(text: str) -> str:
    """A pattern that matches `text` in any case. JSON Schema's patterns have no flags."""
    return "".join(f"[{letter}{letter.upper()}]" for letter in text)


class FileOptions(Component):
    """A file, its format and its storage."""

    uses: ClassVar[Literal["reader", "writer"]]

    required_in_version_1 = ("format", "storage")

    path: Text
    """The file, relative to the storage's base; in flows also a folder, or a glob to read.
    An ending of .gz or .zst means that it is compressed."""
    format: Text | None = Field(default=None, validate_default=True)
    """A format that `etlrelay plugins list` shows. Flows go by the extension if it is left out."""
    options: Mapping[str, Any] = Field(default_factory=dict, validate_default=True)
    """The format's own options: see `etlrelay plugins show FORMAT`."""
    storage: Mapping[str, Any] | None = Field(default=None, validate_default=True)
    """Where the file is kept, such as `{type: local}`, which flows assume if it is left out, or for
    a path that starts with `s3://`, `{type: s3}`."""

    @field_validator("format")
    @classmethod
    def _check_format(cls, name: str | None, info: ValidationInfo) -> str | None:
        context = context_of(info)
        if name is None and context.version > 1 and "path" in info.data:
            name = context.plugins.format_of(split_codec(info.data["path"])[0])
            if name is None:
                formats = ", ".join(context.plugins.names("format"))
                raise ValueError(f"is needed, since the extension does not tell; one of {formats}")
        if name is None:
            return None
        try:
            model = context.plugins.format(name)
        except PluginError as error:
            raise OptionsError([Problem((), str(error), error.code)]) from error
        if not hasattr(model, cls.uses):
            raise ValueError(f"the format {quoted(name)} has no {cls.uses}")
        return name

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: Mapping[str, Any], info: ValidationInfo) -> Mapping[str, Any]:
        if not info.data.get("format"):
            return options
        model = context_of(info).plugins.format(info.data["format"])
        reads = cls.uses == "reader"
        inapplicable, other = (
            (model.writing_only, "writing") if reads else (model.reading_only, "reading")
        )
        problems = [
            Problem((key,), f"applies only to {other}; remove it", in_key=True)
            for key in options
            # In flows, one dataset may be both read and written.
            if key in inapplicable and context_of(info).version == 1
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
    def _check_storage(
        cls, storage: Mapping[str, Any] | None, info: ValidationInfo
    ) -> Mapping[str, Any] | None:
        if storage is None and context_of(info).version > 1:
            url = re.match(r"([A-Za-z][A-Za-z0-9]+)://", info.data.get("path", ""))
            storage = {"type": url[1] if url else "local"}
        # A catalog has the validator and the factory in its registry check the storage.
        if storage is not None and not isinstance(context_of(info), CatalogContext):
            context_of(info).parse("storage", storage)
        return storage

    @classmethod
    def refine_schema(cls, schema: dict[str, Any], schemas: "Schemas") -> None:
        """Limit `storage` to the installed types, and `options` to those of the format."""
        from etlrelay.plugins.json_schema import all_of, when

        schema["properties"]["storage"] |= schemas.block("storage")
        cases, formats = [], dict(schemas.models("format"))
        schema["properties"]["format"]["examples"] = list(formats)
        for name, model in formats.items():
            options = {"properties": {"options": schemas.options(model)}}
            cases.append(when("format", {"const": name}, options))
            if endings := "|".join(map(_case_insensitive_pattern, model.extensions)):
                by_path = when("path", {"pattern": rf"({endings})(\.gz|\.zst)?$"}, options)
                cases.append({"if": {"required": ["format"]}, "else": by_path})
        schema |= all_of(*cases)

    def lineage_name(self, context: Context) -> tuple[str, str] | None:
        """A local file is named by its absolute path, and a URL by its bucket and key."""
        located = self.locate(context)
        if located is None or "://" not in located:
            return ("file", located) if located else None
        scheme, _, rest = located.partition("://")
        bucket, _, key = rest.partition("/")
        return f"{scheme}://{bucket}", key

    def build_format(self, context: Context) -> Any:
        return context.plugins.format(str(self.format)).parse(self.options, context)

    def _reader_or_writer(self, file_format: Any, context: Context) -> Any:
        """The catalog's registry makes the reader or writer, unless the format has options."""
        if isinstance(context, CatalogContext) and not self.options:
            formats = context.format_registry
            create = formats.create_reader if self.uses == "reader" else formats.create_writer
            return create(str(self.format))
        return getattr(file_format, self.uses)()

    def build_storage(self, context: Context) -> Any:
        if not isinstance(context, CatalogContext):
            return context.parse("storage", self.storage).build(context)
        registry = context.storage_registry
        try:
            name, _ = split_type(self.storage)
            if name not in registry.names():
                reason = absent("storage", name, registry.names())
                raise OptionsError([Problem(("type",), str(reason), reason.code)])
            return registry.get(name).factory.build(self.storage or {})
        except OptionsError as error:
            raise OptionsError([problem.under("storage") for problem in error.problems]) from error

    def locate(self, context: Context) -> str | None:
        """The canonical path, if the storage has one; OptionsError if it is not allowed."""
        storage = self.build_storage(context)
        try:
            return storage.locate(self.path) if isinstance(storage, StagingFileSystem) else None
        except (PathValidationError, ValueError) as error:
            raise OptionsError([Problem(("path",), str(error))]) from error
