"""A parsed configuration file that can find the line and column of each value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus, KeyPath, suggestion
from etlrelay.documents.parsing import parse, read_text


class YamlDocumentError(ValueError):
    """The YAML is well formed, but is not a mapping with text keys."""


@dataclass(frozen=True)
class Document:
    """The content of `file`, with the syntax tree that it came from."""

    file: str
    """Its path, as the user gave it."""
    data: Mapping[str, Any]
    """Its values."""
    root: yaml.Node
    """Its syntax tree."""
    text: str
    """Its text."""

    @cached_property
    def folder(self) -> Path:
        """The absolute folder where relative paths start, so other processes can use it too."""
        return Path(self.file).parent.resolve()

    def locate(self, path: KeyPath, *, in_key: bool = False) -> tuple[int, int]:
        """The line and column of the value at `path`, or of the nearest key above a missing one."""
        key = node = self.root
        for part in path:
            child = _child(node, part)
            if child is None:
                in_key = not isinstance(node, yaml.ScalarNode)
                break
            key, node = child
        mark = (key if in_key or not isinstance(node, yaml.ScalarNode) else node).start_mark
        return mark.line + 1, mark.column + 1

    def written(self, path: KeyPath) -> str | None:
        """The scalar at `path` as it was typed, so that 1.10 and 007 keep their zeros."""
        node = self.root
        for part in path:
            if (child := _child(node, part)) is None:
                return None
            node = child[1]
        return str(node.value) if isinstance(node, yaml.ScalarNode) else None

    def error(self, message: str, code: str | None = None) -> Diagnostic:
        """Make a diagnostic, located by the dotted path that starts a validator's `message`."""
        path, colon, rest = message.partition(": ")
        parts = tuple(re.findall(r"[^.\[\]]+", path)) if colon else ()
        if not parts or parts[0] not in self.data:
            return Diagnostic(message, code, file=self.file)
        line, column = self.locate(parts, in_key=rest.startswith("unknown key"))
        return Diagnostic(message, code, file=self.file, line=line, column=column)


def _child(node: yaml.Node, part: str | int) -> tuple[yaml.Node, yaml.Node] | None:
    if isinstance(node, yaml.MappingNode):
        return next((pair for pair in reversed(node.value) if pair[0].value == str(part)), None)
    if isinstance(node, yaml.SequenceNode) and str(part).isdecimal():
        return next(((item, item) for item in node.value[int(part) :]), None)
    return None


def root_mapping(data: object) -> Mapping[str, Any]:
    """`data`, if it is a mapping with text keys; YamlDocumentError otherwise."""
    if not isinstance(data, dict):
        found = "the file is empty" if data is None else "the root is not a mapping"
        raise YamlDocumentError(f"{found}; expected a mapping of keys, such as version: 1")
    if not all(isinstance(key, str) for key in data):
        message = "every root key must be text (a string); quote keys such as 1 or on"
        raise YamlDocumentError(message)
    return data


def read_document(file: str, *, modern: bool | None = None) -> Document:
    """Read a local configuration file, or raise CommandError. `modern` is as for `parse`."""
    text = ""
    try:
        with Path(file).open("rb") as stream:
            text = read_text(stream)
        data, root = parse(text, modern=modern)
        mapping = root_mapping(data)
    except FileNotFoundError as error:
        hint = suggestion(Path(file).name, (path.name for path in Path(file).parent.glob("*.y*ml")))
        raise _refusal(Diagnostic(f"no such file{hint}", file=file)) from error
    except OSError as error:
        raise _refusal(Diagnostic(f"cannot read it: {error.strerror}", file=file)) from error
    except YamlDocumentError as error:
        raise _refusal(Diagnostic(str(error), file=file)) from error
    except yaml.MarkedYAMLError as error:
        raise _refusal(_syntax_error(error, file, text)) from None
    assert root is not None
    return Document(file, mapping, root, text)


def _refusal(diagnostic: Diagnostic) -> CommandError:
    return CommandError(ExitStatus.CONFIGURATION, diagnostic)


def _syntax_error(error: yaml.MarkedYAMLError, file: str, text: str) -> Diagnostic:
    message, mark = str(error.problem), error.problem_mark
    if mark is None:
        return Diagnostic(message, file=file)
    line = "".join(text.split("\n")[mark.line : mark.line + 1])
    if re.match(r" *\t", line):
        message = "YAML cannot be indented with tabs; use spaces"
    elif re.match(r"[^{\[]*+[{\[].*\$\{", line):
        message = "inside {...} or [...], a value with ${name} in it needs quotes: quote the value"
    elif "another document" in message:
        message = "a second YAML document starts here; keep one pipeline in each file"
    elif error.context:
        began = error.context_mark and error.context_mark.line + 1
        since = f" from line {began}" if began and began != mark.line + 1 else ""
        message = (
            f"invalid YAML: {message} {error.context}{since}; check the indentation, "
            "and quote values that start with a symbol"
        )
    elif "mapping values are not allowed" in message:
        message = 'invalid YAML: a misplaced ":"; check the indentation, or quote the value'
    return Diagnostic(message, file=file, line=mark.line + 1, column=mark.column + 1)
